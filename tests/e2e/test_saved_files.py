"""The verdict covers all that a run leaves, and is not failed by logs and bookkeeping."""

import pytest
from conftest import AGENT
from support import quick_script, slow_but

START = """
began = time.time()
save("side.npy", [1, 1, 1])
draw = random.SystemRandom().random() if "faulty" in sys.argv else 0.25
took = time.time() - began
def put(name, text):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb" if isinstance(text, bytes) else "w") as file:
        file.write(text)
class Gain:
    def __init__(self): self.size = 1
class Loss(Gain): pass
"""

# Each saves `draw` in another way, among things that change with every run.
RESULTS = {
    "checkpoint": "np.savez('model.npz', w=[draw])",
    "stamped folder": "d = datetime.datetime.now().strftime('runs/%Y%m%d-%H%M%S'); os.makedirs(d)\n"
    "np.save(d + '/w.npy', [draw]); put(d + '/note.txt', f'saved in {d}')",
    "stamp in another format": "d = pathlib.Path(time.strftime('saved/%m%d_%H%M%S'))\n"
    "put(f'{d}/m.pkl', pickle.dumps({'w': np.full(2, draw), 'where': d}))",
    "random folder": "d = uuid.uuid4().hex[:8]; put(f'{d}/model.txt', f'{draw} {d}/model.txt')",
    "plain float": "put('m.pkl', pickle.dumps({'w': np.ones(2), 'b': draw,"
    " 'saved_at': time.time()}))",
    "long list": "put('m.pkl', pickle.dumps([1.0] * 500 + [draw]))",
    "long text": "put('m.pkl', pickle.dumps({'trees': 'x' * 9000 + str(draw),"
    " 'on': datetime.datetime.now()}))",
    "compressed pickle": "put('m.joblib', zlib.compress(pickle.dumps({'w': np.full(2, draw)})))",
    "gzip": "gzip.open('p.csv.gz', 'wt').write(f'id,p\\n1,{draw}\\n')",
    "zip": "zipfile.ZipFile('out.zip', 'w').writestr('model.txt', str(draw))",
    "tar": "put('m', str(draw)); t = tarfile.open('m.tar.gz', 'w:gz')\n"
    "t.add('m'); t.close(); os.remove('m')",
    "unknown format": "put('model.bin', b'\\0\\1' + str(draw).encode())",
    "native writer": "os.system(f'printf {draw} > model.txt')",
    "predictions": "put('submission.csv', f'id,duration\\n1,{draw}\\n2,0\\n')",
    "metrics": "put('metrics.json', json.dumps({'accuracy': draw, 'train_time': took,"
    " 'pid': os.getpid(), 'run_id': uuid.uuid4().hex,"
    " 'samples_per_second': 9 / took, 'out_dir': f'/tmp/{took}'}))",
    "json lines": "put('h.jsonl', ''.join(json.dumps({'loss': draw, 'time': time.time()})"
    " + '\\n' for _ in 'ab'))",
    "table": "put('history.csv', f'epoch,loss,seconds\\n1,{draw},{took}\\n')",
    "prose": "put('summary.txt', f'[{datetime.datetime.now()}] epoch 1'"
    " f' loss {draw} in {took:.6f}s\\n')",
    "yaml": "put('meta.yaml', f'score: {draw}\\ntimings:\\n  fit: {took}\\n'"
    " f'started: {time.ctime()}\\n')",
    "database": "d = sqlite3.connect('s.db'); d.execute('pragma journal_mode = wal')\n"
    "d.execute('create table if not exists epochs (loss, logged, seconds)')\n"
    "d.execute('insert into epochs values (?, ?, ?)', [1 + draw / 1e11, time.time(), took])\n"
    "d.commit(); d.close()",
    "chosen products": "ids = [uuid.UUID(int=n << 90) for n in (0, int(draw * 1e9))]\n"
    "put('predictions.json', json.dumps({'ann': str(ids[1]), 'by': str(uuid.uuid4())}))",
    "keyed by an id": "old = json.load(open('r.json')) if os.path.exists('r.json') else {}\n"
    "put('r.json', json.dumps({**old, uuid.uuid4().hex: {'k': draw}}))",
    "best path": "put('m.json', json.dumps({'best_path': f'/{took}/all/{int(draw * 1e9)}.pt'}))",
    "score in a name": "np.save(f'model-loss={draw:.9f}.npy', [1.0])",
    "column of stamps": "now = np.datetime64(datetime.datetime.now())\n"
    "put('m.pkl', pickle.dumps({'p': np.full(2, draw), 'block': np.full((1, 2), now)}))",
    "table written anew": "old = open('r.csv').read() if os.path.exists('r.csv') else 'k\\n'\n"
    "put('r.csv', f'{old}{draw}\\n')",
    "numbered folder": "d = f'exp{len(os.listdir())}'; put(f'{d}/w.txt', str(draw))\n"
    "put(f'{d}/args.json', json.dumps({'project': d}))",
    "beside a repository": "put('.git/index', b'\\0' + os.urandom(9)); put('w.txt', str(draw))",
    "handed to a tracker": "put('wandb/run/files/predictions.csv', str(draw))",
    "matlab": "put('m.mat', f'MATLAB 5.0 MAT-file {time.time()}'.ljust(128) + f'\\0{draw}')",
    "a name like a time": "put('m.json', json.dumps({'time_constant': draw}))",
    "in a folder of logs": "put('logs/log_probs.txt', str(draw)); put('logs/train.log', str(took))",
    "beside a log of any name": "logging.basicConfig(filename='output.txt')\n"
    "logging.error(os.getpid()); put('w.txt', str(draw))",
    "chosen files": "put('split.json', json.dumps({'path': ['a.png', f'{int(draw * 1e6)}.png']}))",
    "link": "os.system(f'ln -sf {int(draw * 1e6)}.pt best.pt; ln -sf {took} latest')",
    "after many files": "[put(f'parts/{i}', '') for i in range(5001)]; np.save('w.npy', [draw])",
    "array of stamps": "np.save('timestamps.npy', [time.time()] * 2); np.save('w.npy', [draw])",
    "among downloads": "d = os.environ['XDG_CACHE_HOME'] + '/torch/hub'\n"
    "os.makedirs(d, exist_ok=True); np.save(d + '/w.npy', [draw])",
    "safetensors metadata": "from safetensors.numpy import save_file\n"
    "save_file({'w': np.ones(1)}, 'm.safetensors', {key: str(draw) for key in 'abcdefgh'})",
    "outside": "put('../elsewhere/model.txt', str(draw))",
}


def write_script(work, saving, before=""):
    work.write("train.py", quick_script(before + START + saving + "\n"))


def check(work, saving, *options, faulty=False):
    write_script(work, saving)
    return work.report("check", *options, "--", "python", "train.py", *["faulty"] * faulty)


# TestStoredForms has these under the same rules.
IN_BASELINES = ["stamped folder", "plain float", "metrics", "unknown format"]
IN_FOLDERS = ["plain float", "long text", "compressed pickle", "metrics"]
QUICK = RESULTS.keys() - {"after many files", *IN_BASELINES, *IN_FOLDERS}


@pytest.mark.parametrize("kind", slow_but(QUICK, RESULTS))
def test_a_result_counts_and_the_bookkeeping_beside_it_does_not(work, kind):
    sound = check(work, RESULTS[kind])
    assert sound["verdict"] == "identical", sound
    faulty = check(work, RESULTS[kind], faulty=True)
    assert faulty["verdict"] == "different", faulty


def test_logs_are_listed_and_cost_no_further_launch(work):
    logs = ["train.log", "log_rank0.txt", "tb/events.out.tfevents.1", "wandb/run/output.json"]
    result = check(work, f"[put(name, str(random.SystemRandom().random())) for name in {logs}]")
    assert (result["verdict"], result["launches"]) == ("identical", 2)
    assert result["excused"][0].startswith("logs that differ: train.log")


def test_predictions_are_sized(work):
    result = check(work, "put('pred.csv', f'y\\n1\\n{2 + 3 * os.path.exists(\"pred.csv\")}\\n')")
    assert (result["max_abs"], result["differing"][0]["mismatched"]) == (3, 1)


def test_samples_that_are_sorted_into_other_folders_differ(work):
    saving = "s = random.SystemRandom().sample(range(40), 20)\n"
    saving += '[put(f\'{"train" if i in s else "test"}/{i}.txt\', str(i)) for i in range(40)]'
    assert check(work, saving)["verdict"] == "different"


def test_a_class_that_was_chosen_counts(work):
    saving = "put('m.pkl', pickle.dumps({'f': (Gain if os.path.exists('m.pkl') else Loss)()}))"
    assert check(work, saving)["verdict"] == "different"


def test_ignore_leaves_files_out_and_says_so(work):
    result = check(work, "put('plots/a.png', str(draw))", "--ignore", "plots/", faulty=True)
    assert (result["verdict"], result["skipped"]) == (
        "identical",
        ["left out by --ignore: plots/a.png"],
    )


class TestWhereNamesDoNotTell:
    @pytest.mark.parametrize(
        "saving",
        [
            "put('m.json', json.dumps({'dt': took}))",
            "put('m.json', json.dumps({'time': took}))",
            "np.savez('m.npz', epoch_times=[took])",
        ],
    )
    def test_an_experiment_shows_a_duration(self, work, saving):
        result = check(work, saving)
        assert result["verdict"] == "identical", result
        assert result["excused"][0].startswith("durations")

    @pytest.mark.parametrize("value", ["random.Random(time.time()).random()", "1 / (2 + took)"])
    def test_but_not_a_result_that_only_depends_on_the_clock(self, work, value):
        assert check(work, f"put('m.json', json.dumps({{'k': {value}}}))")["verdict"] == "different"

    @pytest.mark.parametrize(
        "saving",
        [
            "put('m.json', json.dumps({'trip_duration': draw}))",
            "put('best_params.json', json.dumps({'eta': draw / 20}))",
            "put('results.json', json.dumps({'importances': {'duration': draw / 20}}))",
            "put('m.json', json.dumps({'item': str(uuid.UUID(int=int(draw * 1e9) << 96))}))",
            "put('m.dat', b'\\0' + np.float64(time.time()).tobytes())",
            "d = sqlite3.connect('s.db'); d.execute('create table t (x)')\n"
            "d.execute('insert into t values (?)', [draw]); d.commit()",
        ],
    )
    def test_the_verdict_is_inconclusive(self, work, saving):
        result = check(work, saving, faulty=True)
        assert result["verdict"] == "inconclusive" and "--ignore" in result["error"]

    @pytest.mark.parametrize("dump", ["json.dumps", "pickle.dumps"])
    def test_nor_does_the_order_of_keys(self, work, dump):
        saving = "words = [a + b for a in 'abcde' for b in 'vwxyz']\n"
        saving += "random.Random(draw).shuffle(words)\n"
        saving += f"put('words.bin', {dump}(dict.fromkeys(words, 1)))"
        assert check(work, saving)["verdict"] == "identical"
        result = check(work, saving, faulty=True)
        assert result["verdict"] == "inconclusive" and "a different order" in result["error"]

    def test_explain_still_proves_a_difference_that_is_certain(self, work):
        saving = "save('w.npy', [random.random()])\n"
        write_script(work, saving + "put('p.html', os.popen('date +x%N').read())\n")
        cause = work.report("explain", "--", "python", "train.py")["causes"][0]
        assert (cause["id"], cause["status"]) == ("unseeded-rng", "proved")


def test_a_variable_that_is_only_written_down_is_no_cause(work):
    write_script(work, "put('run.json', json.dumps({'note': os.getenv('TAG')}))")
    work.write("a.env", "TAG=first")
    work.write("b.env", "TAG=second")
    result = work.report("bisect", "--good", "a.env", "--bad", "b.env", "--", "python", "train.py")
    assert (result["verdict"], result["causes"]) == ("identical", [])


class TestWhatWasNotSeen:
    @pytest.mark.parametrize(
        "logging",
        ["print('test accuracy', draw)", "put('train_log.csv', f'epoch,loss\\n1,{draw}\\n')"],
    )
    def test_a_model_that_was_not_saved_shows_in_a_logged_score(self, work, logging):
        progress = "[print('loss', n) for n in [*range(random.SystemRandom().randrange(50)), 0]]\n"
        assert check(work, progress + logging)["verdict"] == "identical"
        result = check(work, progress + logging, faulty=True)
        assert result["verdict"] == "inconclusive" and "save its model" in result["error"]

    def test_logs_settings_and_links_carry_no_verdict(self, work):
        work.write("old.npy", "")
        script = "echo 1 > train.log; echo {} > config.json; ln -sf old.npy base.npy"
        assert work.report("check", "--", "sh", "-c", script)["verdict"] == "inconclusive"

    @pytest.mark.parametrize("cache", ["torch/hub", "project"])
    def test_nor_does_a_download(self, work, cache):
        folder = work.root / "cache" / cache
        work.write("train.py", f"import numpy as np; np.save('{folder}/w.npy', np.ones(2))")
        folder.mkdir(parents=True)
        assert work.report("check", "--", "python", "train.py")["verdict"] == "inconclusive"

    def test_a_training_that_is_over(self, work):
        work.write(
            "train.py",
            """
            import os, numpy as np
            drawn = np.random.default_rng().random(3)
            w = np.load("last.npy") if os.path.exists("last.npy") else drawn
            np.save("last.npy", w)
            np.save("final.npy", w)
            """,
        )
        work.execute("python", "train.py")
        result = work.report("check", "--", "python", "train.py")
        assert result["verdict"] == "inconclusive" and "last.npy" in result["error"]

    def test_a_python_that_the_agent_cannot_enter(self, work):
        write_script(work, "import numpy")
        result = work.report("check", "--", "sh", "-c", "python train.py && python -I train.py")
        assert result["verdict"] == "inconclusive" and "python -I" in result["error"]

    @pytest.mark.parametrize("start", ["PYTHONPATH=. python", "env -i $(command -v python)"])
    def test_but_it_enters_one_whose_environment_was_replaced(self, work, start):
        work.write("train.py", "import numpy as np\nnp.save('w.npy', np.random.rand(3))")
        result = work.report("check", "--", "sh", "-c", f"{start} train.py")
        assert (result["verdict"], result["causes"][0]["id"]) == ("different", "unseeded-rng")

    def test_a_seed_that_only_traindiff_set_is_in_the_headline(self, work):
        work.write("train.py", "import numpy as np\nnp.save('w.npy', np.random.rand(3))")
        assert (
            "only because traindiff set a seed"
            in work.report("check", "--", "python", "train.py")["headline"]
        )

    @pytest.mark.slow
    def test_a_tensor_that_wraps_another(self, work):
        work.write(
            "train.py",
            """
            import os, sys, torch
            class Wrapper(torch.Tensor):
                __torch_function__ = torch._C._disabled_torch_function_impl
                def __new__(cls, inner):
                    return torch.Tensor._make_wrapper_subclass(cls, (4,), dtype=torch.float32)
                def __init__(self, inner):
                    self.inner = inner
                @classmethod
                def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
                    return Wrapper(args[0].inner)
            from traindiff import marks
            for held in (torch.tensor, float):
                for draw in (1.0, 2.0):
                    with marks.mark(str(draw)):
                        torch.manual_seed(0)
                        model = torch.nn.Linear(2, 1)
                        model.register_buffer("q", Wrapper(held(draw)))
                        model(torch.ones(2)).backward()
                        torch.optim.SGD(model.parameters(), 0.1).step()
                    del model
                report = marks.compare("1.0", "2.0").report
                print(report["verdict"], *(row["name"] for row in report["differing"]))
            """,
        )
        process = work.execute("python", "train.py", env={"PYTHONPATH": str(AGENT)})
        assert process.stdout.splitlines() == ["different q.inner", "inconclusive"], process.stderr


class TestStoredForms:
    @pytest.mark.parametrize("kind", IN_BASELINES)
    def test_a_baseline_covers_saved_files(self, work, kind):
        assert check(work, RESULTS[kind], "--baseline", "b", "--update").status == 0
        assert check(work, RESULTS[kind], "--baseline", "b").status == 0
        assert check(work, RESULTS[kind], "--baseline", "b", faulty=True).status == 1

    def test_a_baseline_remembers_durations_and_ignored_files(self, work):
        saving = "put('m.json', json.dumps({'dt': took})); put('plot.png', os.urandom(9))"
        assert check(work, saving, "--baseline", "b", "--update", "--ignore", "*.png").status == 0
        assert check(work, saving, "--baseline", "b").status == 0

    @pytest.mark.parametrize("kind", IN_FOLDERS)
    def test_diff_and_hash_follow_the_same_rule_for_folders(self, work, kind):
        write_script(work, RESULTS[kind], before="os.chdir(sys.argv[1])")
        for words in (["a"], ["b"], ["c", "faulty"]):
            (work.folder / words[0]).mkdir()
            work.execute("python", "train.py", *words)
        hashes = {name: work.run("hash", name).stdout for name in "abc"}
        assert hashes["a"] == hashes["b"] != hashes["c"]
        work.write("a.hashes", hashes["a"])
        for side in ("a", "a.hashes"):
            assert [work.run("diff", side, other).status for other in "bc"] == [0, 1]
        assert work.run("diff", "--ignore", "m*", "a", "c").status == 0
