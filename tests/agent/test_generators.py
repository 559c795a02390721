"""The agent's fingerprints of the global generators."""

import pickle

RANDOM_USE = """
    import pickle
    import random
    import numpy as np
    from traindiff.core.generators import known

    states = []
    actions = [
        lambda: None,
        np.random.random,
        np.random.standard_normal,  # Every other one changes nothing but the spare value.
        np.random.standard_normal,
        lambda: np.random.random(400),
        lambda: np.random.seed(chooser.randrange(3)),
        lambda: np.random.set_state(states[chooser.randrange(len(states))]),
    ]
    chooser = random.Random(0)
    pairs = set()
    for _ in range(3000):
        _, words, position, has_spare, _ = state = np.random.get_state()
        states.append(state)
        pairs.add(((words.tobytes(), position, has_spare), known["numpy"].fingerprint()))
        chooser.choice(actions)()

    replaced = set()
    for source in (np.random.MT19937(7), np.random.PCG64(7)):
        np.random.set_bit_generator(source)
        for _ in range(3):
            replaced.add(known["numpy"].fingerprint())
            np.random.random()
    with open("seen", "wb") as file:
        pickle.dump((pairs, replaced), file)
"""


def test_numpys_fingerprint_changes_with_its_state_and_only_then(work):
    work.write("use.py", RANDOM_USE)

    work.run("record", "--out", "run", "--", "python", "use.py")

    pairs, replaced = pickle.loads((work.folder / "seen").read_bytes())
    states, fingerprints = map(set, zip(*pairs))
    assert len(states) == len(fingerprints) == len(pairs) > 200
    assert len(replaced - fingerprints) == 6
