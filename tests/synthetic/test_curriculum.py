import pytest

from shopcorpus.errors import InputError
from shopcorpus.synthetic.curriculum import Curriculum


def play(curriculum, level, passes):
    for episode in range(32):
        curriculum.record("returns", level, episode < passes)
    return curriculum.standings["returns"].top


def test_the_top_rises_at_ninety_percent_of_thirty_two_and_only_there():
    curriculum = Curriculum()
    assert play(curriculum, 0, 28) == 0
    assert play(curriculum, 0, 29) == 1
    assert play(curriculum, 0, 32) == 1
    assert curriculum.draw("claims")[0] == 0


def test_levels_come_from_a_window_of_five_that_stops_at_twelve():
    curriculum = Curriculum()
    for level in (*range(13), 12):
        play(curriculum, level, 32)
    assert {curriculum.draw("returns")[0] for _ in range(100)} == {8, 9, 10, 11, 12}


def test_a_resumed_curriculum_goes_on_as_if_it_had_not_stopped(tmp_path):
    def run(next_curriculum):
        drawn = []
        for _ in range(120):
            drawn.append(next_curriculum().draw("returns"))
            next_curriculum().record("returns", drawn[-1][0], True)
        return drawn

    unbroken = Curriculum(7)
    drawn = run(lambda: unbroken)
    assert max(level for level, _ in drawn) > 0
    assert run(lambda: Curriculum(7, tmp_path / "levels.json")) == drawn


def test_another_file_is_not_overwritten(tmp_path):
    (tmp_path / "notes.json").write_text("[1]")
    with pytest.raises(InputError, match="not a saved curriculum"):
        Curriculum(0, tmp_path / "notes.json")
