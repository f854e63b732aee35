"""What becomes of a running job when real processes are stopped or killed."""

import signal
from pathlib import Path

import psutil

from tests.harness import W2V, needs, running, serving, until


def start_long_job(server, text):
    job = server.post("/train", json={"text": text * 5, "epochs": 10_000, "name": "long"}).json()
    return server.job_when(job, lambda now: now["loss"])


def descendant(server, argument):
    family = psutil.Process(server.process.pid).children(recursive=True)
    (found,) = [process for process in family if {argument, "training"} <= set(process.cmdline())]
    return found


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_cancelling_stops_the_training_and_publishes_nothing(server, text):
    job = start_long_job(server, text)
    assert job["status"] == "running" and 0 < job["progress"] < 1
    assert job["words_per_second"] > 0 and job["eta_seconds"] > 0
    waiting = server.post("/train", json={"text": text, "name": "long"}).json()
    assert server.post(f"/jobs/{waiting['id']}/cancel").json()["status"] == "cancelled"
    trainer = descendant(server, "worker.child")
    assert server.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    until(lambda: ended(trainer), seconds=10)
    assert server.train(text=text, name="long")["model"] == "long@1"
    assert not list(server.data.glob(f"*/{job['id']}*"))


def test_a_killed_trainer_fails_its_job_with_the_likely_cause(server, text):
    job = start_long_job(server, text)
    descendant(server, "worker.child").kill()
    error = server.job_when(job, lambda now: now["error"])["error"]
    assert error["code"] == "job_crashed" and "memory" in error["detail"]


def test_a_job_survives_a_killed_worker_then_ctrl_c_then_a_killed_api(tmp_path, text):
    def stop(server, number):
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(number)
        until(lambda: server.process.poll() is not None and all(map(ended, family)), seconds=20)

    with serving(tmp_path, env={"W2V_SILENCE_SECONDS": "3"}) as server:
        job = start_long_job(server, text)
        trainer = descendant(server, "worker.child")
        descendant(server, "--embedded").kill()
        until(lambda: ended(trainer), seconds=10)
        server.job_when(job, lambda now: now["attempt"] == 2 and now["loss"])
        stop(server, signal.SIGINT)
        assert server.process.returncode == 0
        assert "Traceback" not in server.log.read_text()
    with serving(tmp_path, env={"W2V_SILENCE_SECONDS": "1000"}) as server:
        server.job_when(job, lambda now: now["attempt"] == 3 and now["loss"])
        stop(server, signal.SIGKILL)


def test_a_cuda_job_waits_for_a_worker_with_a_gpu_and_says_so(tmp_path):
    needs("numba_cuda")
    (tmp_path / "sitecustomize.py").write_text("import tests.simulator as s; s.install()")
    path = f"{tmp_path}:{Path(__file__).parents[2]}"
    with serving(tmp_path, env={"CUDA_VISIBLE_DEVICES": ""}) as server:
        small = {"text": "a b c a b", "dim": 4, "epochs": 1, "window": 1}
        job = server.post("/train", json=small | {"backend": "cuda"}).json()
        assert server.train(**small)["params"]["backend"] == "cpu"  # it holds up no other
        job = server.get(f"/jobs/{job['id']}").json()
        assert job["status"] == "queued" and "no worker with one" in job["warnings"][0]
        env = {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": path}
        with running([W2V, "worker", "--data-dir", server.data], tmp_path / "gpu.log", env):
            job = server.job_when(job, lambda now: now["ended_at"])
            assert (job["error"], job["params"]["backend"]) == (None, "cuda")
            assert not server.post("/train", json=small | {"backend": "cuda"}).json()["warnings"]
