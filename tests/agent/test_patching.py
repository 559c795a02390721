import datetime
import types

from traindiff.core import patching


def library():
    module = types.ModuleType("library")
    module.Model = type("Model", (), {"fit": lambda self, x: x + 1})
    return module


def test_a_call_goes_around_the_original():
    module = library()
    patching.around(module, "Model.fit", lambda original, self, x: 2 * original(self, x))
    assert module.Model().fit(1) == 4


def test_a_missing_name_is_noted_unless_it_is_optional(capsys):
    module = library()
    patching.before(module, "Trainer.fit", print, optional=True)
    assert capsys.readouterr().err == ""

    patching.replace(module, "Model.train", print)
    assert "found no library.Model.train" in capsys.readouterr().err
    assert not hasattr(module.Model, "train")


def test_a_failing_observer_costs_only_a_warning(capsys):
    module = library()
    patching.before(module.Model, "fit", lambda *_: 1 / 0)
    assert module.Model().fit(1) == 2
    assert "could not monitor fit: ZeroDivisionError" in capsys.readouterr().err


def test_a_class_written_in_c_takes_a_patch_too():
    original = vars(datetime.timedelta)["total_seconds"]
    patching.around(datetime.timedelta, "total_seconds", lambda real, self: -real(self))
    try:
        assert datetime.timedelta(seconds=2).total_seconds() == -2
    finally:
        patching.replace(datetime.timedelta, "total_seconds", original)
