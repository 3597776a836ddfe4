from msgspec.structs import replace
def is_filler(m): return False
def went_badly(d): return False
def mark_trainable(messages, start): return [replace(m, train=m.role=="assistant" and not m.calls and i>=start) for i,m in enumerate(messages)]
