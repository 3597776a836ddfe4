"""From a shop's exports to warehouse rows, with personal details replaced on the way."""
