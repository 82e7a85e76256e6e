import numpy as np

from hearbuild.cache import Cache


def test_an_entry_with_a_bit_flipped_is_right_or_is_made_again(tmp_path):
    cache, vector = Cache(tmp_path), np.arange(2000, dtype=np.float32)
    cache.fetch("stage", "key", ["voice:a"], lambda: {"vector": vector, "other": vector[:2]})
    (file,) = tmp_path.rglob("*.npz")
    whole, remade = file.read_bytes(), 0
    # All but the middle of the numbers, where one bit is like another.
    for place in (*range(250), *range(8150, len(whole))):
        for bit in (0, 1 + place % 7):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
            if (stored := cache.read("stage", "key")) is None:
                remade += 1
            else:
                assert stored.keys() == {"vector", "other"}
                assert stored["vector"].tobytes() == vector.tobytes()
                assert stored["other"].tobytes() == vector[:2].tobytes()
    assert remade > 1000
    file.write_bytes(whole[:-1])
    assert cache.fetch("stage", "key", [], lambda: {"new": vector}).keys() == {"new"}
