"""No real device is needed: the worker is made to report some."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from minrepro.errors import SandboxError, UsageError
from minrepro.launch.run import Job, Run
from minrepro.sandbox.accelerators import Hardware, device_trouble
from minrepro.worker import hardware
from tests.sandbox.jobs import add_to_worker, opened, printed, script

FOUR = ["0", "1", "2", "3"]
JOB = Job(("python",), "/", {})


def make(root, *paths, **texts):
    for path, text in {**dict.fromkeys(paths, ""), **texts}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return hardware.describe(str(root))


def test_devices_are_found_by_their_nodes(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    found = make(tmp_path, "dev/nvidia0", "dev/nvidia1", "dev/nvidiactl", "dev/accel/accel0", "dev/vfio/7")
    assert (found["gpus"], found["tpus"]) == (["1"], [])
    chip = {"sys/bus/pci/devices/a/vendor": "0x1ae0\n", "sys/bus/pci/devices/a/device": "0x006f\n"}
    assert make(tmp_path, **chip)["tpus"] == ["0"]


def test_a_device_with_no_plugin_is_not_chosen():
    facts = {"gpus": FOUR, "tpus": [], "env": {}}
    assert Hardware.choose(None, facts, "jax jaxlib jax-cuda12-plugin").kind == "gpu"
    assert Hardware.choose(None, facts, "jax jaxlib").kind == "cpu"


def test_an_accelerator_that_is_not_there_is_an_error():
    with pytest.raises(SandboxError, match="no TPU is visible"):
        Hardware.choose("tpu", {"gpus": FOUR, "tpus": [], "env": {}}, None)


def test_chips_are_split_among_neighbours():
    tpu = Hardware("tpu", tuple(FOUR), True)
    assert tpu.take(JOB, tpu.share(2), {"1", "2", "3"}) == ("2", "3")
    assert tpu.take(JOB, 2, {"1", "2"}) is None
    assert tpu.variables(JOB, FOUR) == {"JAX_PLATFORMS": "tpu,cpu", "PJRT_DEVICE": "TPU"}
    part = tpu.variables(JOB, ("2", "3"))
    assert (part["TPU_VISIBLE_CHIPS"], part["TPU_CHIPS_PER_PROCESS_BOUNDS"]) == ("2,3", "1,2,1")
    with pytest.raises(UsageError, match="Lower --jobs"):
        tpu.share(5)


def test_a_launch_that_names_its_devices_keeps_them():
    gpu, job = Hardware("gpu", tuple(FOUR), True), Job(("python",), "/", {"CUDA_VISIBLE_DEVICES": "3"})
    assert gpu.take(job, 4, {"3"}) == ("3",)
    assert gpu.take(job, 1, {"0"}) is None
    assert "CUDA_VISIBLE_DEVICES" not in gpu.variables(job, ("3",))


def test_a_job_is_held_to_the_devices_that_the_user_allowed():
    gpu = Hardware.choose("gpu", {"gpus": ["2", "3"], "tpus": [], "env": {"CUDA_VISIBLE_DEVICES": "2,3"}}, None)
    assert gpu.variables(JOB, gpu.devices)["CUDA_VISIBLE_DEVICES"] == "2,3"


@pytest.mark.parametrize(
    ("status", "stderr", "is_trouble"),
    [
        (1, "RuntimeError: Unable to initialize backend 'tpu': ABORTED: The TPU is already in use", True),
        (0, "WARNING: a CUDA-enabled jaxlib is not installed. Falling back to cpu.", True),
        (1, "RuntimeError: Unable to initialize backend 'tpu': INVALID_ARGUMENT: bad flag", False),
        (1, "RESOURCE_EXHAUSTED: out of memory", False),
    ],
)
def test_device_trouble(status, stderr, is_trouble):
    assert (device_trouble(Run(status, stderr=f"log\n{stderr}\n")) == stderr) is is_trouble


@pytest.mark.slow
def test_each_device_belongs_to_one_job_at_a_time(tmp_path, monkeypatch):
    add_to_worker(monkeypatch, "hardware.py", f"_gpus = lambda root: {FOUR}")
    claiming = """
        import os, time
        devices = os.environ["CUDA_VISIBLE_DEVICES"]
        os.mkdir(lock := "locks/" + devices)
        time.sleep(0.02)
        os.rmdir(lock)
        print(devices, os.environ["JAX_PLATFORMS"])
    """
    (tmp_path / "locks").mkdir()
    with opened(sys.executable, accelerator="gpu", jobs=2, allow_write=(f"{tmp_path}/locks",)) as sandbox:
        assert (sandbox.accelerator, sandbox.devices, sandbox.slots) == ("gpu", 4, 2)
        with ThreadPoolExecutor(4) as threads:
            runs = threads.map(sandbox.run, [script(tmp_path, claiming)] * 6)
            assert set(map(printed, runs)) == {"0,1 cuda,cpu", "2,3 cuda,cpu"}
        assert printed(sandbox.run(script(tmp_path, claiming, devices=1))) == "0 cuda,cpu"
        on_cpu = script(tmp_path, "import os; print(os.environ['JAX_PLATFORMS'])", on_cpu=True)
        assert printed(sandbox.run(on_cpu)) == "cpu"
        assert "busy" in sandbox.run(script(tmp_path, "raise SystemExit('devices are busy or unavailable')")).fault
