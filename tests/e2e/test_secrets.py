"""Every secret here is made up, and holds the word MADEUP."""

import stat

import pytest
from support import slow_but

SAVING = "import numpy as np\nnp.save('w.npy', np.ones(3))\n"


def leaks(work, command, *words, env=None):
    """Runs a command with every kind of output, and lists those that hold a secret."""
    out = work.root / "stored"
    out.mkdir(exist_ok=True)
    options = ["--html", out / "r.html", "--junit", out / "r.xml", "--json", out / "r.json"]
    options += [] if command == "diff" else ["--out", out / "recordings"]
    result = work.run(command, *options, *words, env=env)
    (out / "text").write_text(result.text)
    files = [path for path in out.rglob("*") if path.is_file()]
    return result, [path.name for path in files if b"MADEUP" in path.read_bytes()]


def test_none_from_a_command_line(work):
    work.write(
        "train.py",
        SAVING + "import sys\nprint(sys.argv)\nopen('args.txt', 'w').write(str(sys.argv))",
    )
    arguments = [
        *("--token", "MADEUPa1", "--api-key=MADEUPa2", "wandb.api_key=MADEUPa3"),
        *("--password", "first MADEUPa4", "--config", '{"api_key": "MADEUPa5"}'),
        *("--header", "X-Api-Key: MADEUPa6", "--opts", "WANDB.API_KEY", "MADEUPa7"),
        *("--auth", "bob:MADEUPa8", "--url", "https://h/x?sig=MADEUPa9"),
        *("--header", "Authorization: Token MADEUPb1", "--db", "host=h password=MADEUPb2"),
        *("-u", "bob:MADEUPb3", "--fetch", "curl -u bob:MADEUPb4", "q7MADEUPx2k9WmA4hT8vR1zb"),
        *("--lr", "0.1", "--model", "Wav2Vec2ForSequenceClassification"),
    ]
    baseline = work.root / "stored" / "baseline"
    result, found = leaks(
        work, "check", "--baseline", baseline, "--update", "--", "python", "train.py", *arguments
    )
    assert (result.status, found) == (0, [])
    assert "--lr 0.1 --model Wav2Vec2ForSequenceClassification" in baseline.read_text()


def test_none_from_the_output(work):
    work.write(".env", "DB_PASS=MADEUPplain\n")
    work.write(
        "train.py",
        """
        import os
        print("from the environment", os.environ["MY_TOKEN"], "and", open(".env").read()[8:])
        print("Missing key: layer1.weight")
        print("password:", "MADE" + "UP", sep="\\n  ")
        raise RuntimeError("401 for https://bob:" + "MADE" + "UP9@db.invalid/x")
        """,
    )
    result, found = leaks(work, "check", "--", "python", "train.py", env={"MY_TOKEN": "MADEUPenv"})
    assert found == []
    assert "Missing key: layer1.weight" in result.text and "db.invalid" in result.text


LITERALS = ["password='MADEUP'", "token='hf_MADEUPaaaaBBBB1111ccccDDDD'", "url='s3://a:MADEUP@b/c'"]


@pytest.mark.parametrize("literal", slow_but(LITERALS[:1], LITERALS))
def test_none_from_a_source_line(work, literal):
    work.write(
        "train.py",
        f"import random\nx = random.Random().random() * dict({literal}, key=3)['key']\n"
        "open('w.txt', 'w').write(str(x))",
    )
    result, found = leaks(work, "explain", "--", "python", "train.py")
    assert found == [] and "x = random.Random()" in result.text


def test_none_from_saved_values(work):
    work.write(
        "train.py",
        """
        import json, os, pickle, sys, numpy as np
        secret = {"hub_token": "MADE" + "UP" + os.urandom(4).hex(), "note": os.environ["MY_TOKEN"]}
        pickle.dump({"w": np.random.default_rng().random(2), **secret}, open(sys.argv[1], "wb"))
        json.dump(secret, open("config.json", "w"))
        """,
    )
    for name in ("a.pkl", "b.pkl"):
        work.execute(
            "python", "train.py", name, env={"MY_TOKEN": f"MADEUP{name}" * (name == "a.pkl")}
        )
    environment = {"MY_TOKEN": "MADEUPa.pkl"}
    for words in (["diff", "a.pkl", "b.pkl"], ["check", "--", "python", "train.py", "c.pkl"]):
        result, found = leaks(work, *words, env=environment)
        assert (result.status, found) == (1, [])


@pytest.mark.parametrize(
    "saving",
    [
        "pickle.dump({'w': np.ones(2), 'token': secret}, open('m.pkl', 'wb'))",
        "json.dump({'credentials': {'value': secret}, 'pwd': secret}, open('c.json', 'w'))",
        "open('p.csv', 'w').write(f'name,value\\napi_key,{secret}\\n')",
    ],
)
def test_none_from_a_value_that_its_neighbour_gives_away(work, saving):
    work.write("train.py", f"{SAVING}import json, pickle\nsecret = 'MADE' + 'UP'\n{saving}")
    result, found = leaks(work, "check", "--", "python", "train.py")
    assert (result.status, found) == (0, [])


@pytest.mark.parametrize("command", ["check", "record"])
def test_out_folders_are_private(work, command):
    (work.root / "given").mkdir(mode=0o755)
    for out in (work.root / "given", work.root / "new"):
        work.run(command, "--out", out, "--", "true")
        assert stat.S_IMODE(out.stat().st_mode) == 0o700
