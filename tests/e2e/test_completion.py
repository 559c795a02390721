import pytest


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("traindiff com", ["compare", "completion"]),
        ("traindiff compare --p", ["--per-rank", "--perturb-init", "--profile"]),
        ("traindiff check --profile st", ["standard", "strict"]),
        ("traindiff check -- python --p", []),
    ],
)
def test_bash_completes(work, line, offered):
    script = f"""source <(traindiff completion bash)
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _traindiff && echo done "${{COMPREPLY[@]}}" """
    assert work.execute("bash", "-c", script).stdout.split() == ["done", *offered]
