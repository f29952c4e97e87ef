"""Judges behind a real sshd and a real Slurm, both started here on loopback."""

import getpass
import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.overnight.night import MODEL, fenced, kernel, scratch_folder, wait_until
from tests.e2e.model_server import ModelServer

SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"


def programs(*names):
    paths = [shutil.which(name, path=SEARCH_PATH) for name in names]
    if not all(paths):
        pytest.skip(f"this needs {', '.join(names)}")
    return paths


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def services():
    """A folder with a path short enough for sockets, and a way to start servers."""
    with ExitStack() as stack:

        def start(*command, **options):
            server = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(server.terminate)

        yield stack.enter_context(scratch_folder()), start


class Gated:
    """A model whose later replies wait until the test has done its harm."""

    def __init__(self, first):
        self.first, self.opened = first, threading.Event()

    def __call__(self, number):
        if number >= self.first:
            self.opened.wait(120)
        return fenced(kernel(400, number))


def assert_all_judged(night, runs, budget):
    for run in night.json("status", *runs):
        assert (run["state"], run["judged"]) == ("done", budget), night.printed()
        verdicts = night.query(run["run"], "SELECT verdict FROM candidates")
        assert all('"verdict":"ok"' in row["verdict"] for row in verdicts)
    assert len(night.server.requests) == budget * len(runs)
    wait_until(lambda: not night.processes(), "no process is left")


def assert_no_key_in(pids):
    for pid in pids:
        assert ModelServer.KEY.encode() not in Path(f"/proc/{pid}/environ").read_bytes()


def start_sshd(night, folder, start):
    """Gives a launcher that can log in only through the ssh agent."""
    sshd, *_ = programs("sshd", "ssh", "ssh-agent", "ssh-add", "ssh-keygen")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    night.env["SSH_AUTH_SOCK"] = str(folder / "agent")
    start("ssh-agent", "-D", "-a", folder / "agent", stdout=subprocess.DEVNULL)
    wait_until((folder / "agent").exists, "the ssh agent listens")
    subprocess.run(["ssh-add", "-q", folder / "user"], env=night.env, check=True)
    port = free_port()
    (folder / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        f"SetEnv KBAND_HOME={night.home} HOME={folder}\nAcceptEnv *\n"
        'ForceCommand echo Welcome!; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    start(sshd, "-D", "-f", folder / "sshd.conf")
    wait_until(lambda: listens(port), "sshd listens")
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    options = f"-o UserKnownHostsFile={folder}/known -o 'SendEnv=*_API_KEY' -o BatchMode=yes"
    return f"ssh -F none {options} -p {port} 127.0.0.1"


@pytest.mark.parametrize("victim,how", [("kband-judge", signal.SIGKILL), ("ssh", signal.SIGSTOP)])
def test_a_judge_over_ssh_that_dies_or_is_cut_off_is_replaced(start_night, services, victim, how):
    model = Gated(first=1)
    night = start_night(model)
    launcher = start_sshd(night, *services)
    options = ("--budget", 3, "--width", 1, "--launcher", launcher, "--judge-timeout", "3s")
    agent = night.start("optimize", *night.problems(1), *MODEL, *options)
    wait_until(lambda: len(night.server.requests) == 2, "the run is under way")
    assert_no_key_in(night.processes("kband-") + night.processes("ssh"))
    (pid,) = night.processes(victim)
    os.kill(pid, how)
    model.opened.set()
    assert agent.wait(120) == 0, night.printed()
    assert "its work goes to a new judge" in night.printed()
    assert_all_judged(night, ["kband-runs/p0"], 3)


def start_slurm(night, folder, start):
    munged, controller, node, *_ = programs("munged", "slurmctld", "slurmd", "srun", "squeue")
    (folder / "key").write_bytes(os.urandom(64))
    (folder / "key").chmod(0o600)
    files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start(
        munged, "-Ff", *(f"--{option}={folder / name}" for option, name in files.items()), **quiet
    )
    wait_until((folder / "munge").exists, "munged listens")
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    (folder / "slurm.conf").write_text(
        f"ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={free_port()}\n"
        f"SlurmdPort={free_port()}\nSlurmUser={user}\nSlurmdUser={user}\n"
        f"AuthInfo=socket={folder}/munge\nStateSaveLocation={folder}\nSlurmdSpoolDir={folder}\n"
        f"SlurmctldPidFile={folder}/ctld.pid\nSlurmdPidFile={folder}/d.pid\n"
        "CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nProctrackType=proctrack/linuxproc\n"
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nMpiDefault=none\n"
        "SlurmdParameters=config_overrides\nPreemptType=preempt/partition_prio\n"
        "PreemptMode=CANCEL\nSchedulerParameters=sched_interval=1\n"
        "NodeName=node NodeAddr=127.0.0.1 CPUs=2\n"
        "PartitionName=night Nodes=node Default=YES PriorityTier=1\n"
        "PartitionName=urgent Nodes=node PriorityTier=2 PreemptMode=OFF\n"
    )
    night.env["SLURM_CONF"] = str(folder / "slurm.conf")
    env = {"PATH": SEARCH_PATH, "SLURM_CONF": night.env["SLURM_CONF"]}
    start(controller, "-D", env=env, **quiet)
    start(node, "-D", "-N", "node", env=env, **quiet)

    def slurm(*command):
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.split()

    wait_until(lambda: slurm("sinfo", "-ho", "%t") == ["idle"], "the node is up")
    return slurm


def test_judges_on_slurm_are_replaced_when_killed_or_pre_empted(start_night, services):
    model = Gated(first=2)
    night = start_night(model)
    slurm = start_slurm(night, *services)
    runs = [run["run"] for run in night.json("submit", *night.problems(4), *MODEL, "--budget", 2)]
    daemon = night.start("daemon", "--until-empty", "--launcher", "srun -n1", "--judges", 2)
    wait_until(lambda: len(night.server.requests) == 8, "every run is under way")
    wait_until(lambda: len(night.processes("kband-judge")) == 2, "two judges work")
    assert_no_key_in(night.processes("kband-") + night.processes("srun"))
    os.kill(night.processes("kband-judge")[0], signal.SIGKILL)
    assert slurm("srun", "-p", "urgent", "-n1", "-c2", "echo", "through") == ["through"]
    model.opened.set()
    assert daemon.wait(180) == 0, night.printed()
    assert "PREEMPTED" in slurm("squeue", "-ht", "all", "-o", "%T")
    assert_all_judged(night, runs, 2)
    wait_until(lambda: not slurm("squeue", "-h"), "every allocation is given back")


def test_a_killed_agent_gives_its_allocation_back(start_night, services):
    model = Gated(first=0)
    night = start_night(model)
    slurm = start_slurm(night, *services)
    agent = night.start("optimize", *night.problems(1), *MODEL, "--launcher", "srun -n1")
    wait_until(lambda: night.server.requests, "the run is under way")
    agent.kill()
    model.opened.set()
    wait_until(lambda: not slurm("squeue", "-h") and not night.processes(), "nothing is left")


def test_a_launcher_that_fails_leaves_the_work_to_the_others(start_night):
    night = start_night(Gated(first=1))
    (problem,) = night.problems(1)
    assert "through false" in night.run("judge", problem, "--launcher", "false", status=3)[1]
    (verdict,) = night.json("judge", problem, "--launcher", "false", "--launcher", "env")
    assert verdict["verdict"] == "ok"


def test_the_daemon_comes_back_to_runs_that_had_no_judge(start_night):
    night = start_night(Gated(first=1))
    night.run("submit", *night.problems(1), *MODEL, "--budget", 1)
    night.start("daemon", "--launcher", """sh -c 'test -e up && exec "$@"' -""")
    wait_until(lambda: "it will be tried again" in night.printed(), "the run has failed")
    (night.folder / "up").touch()
    wait_until(lambda: night.states() == ["done"], "the run is done")


def test_a_replacement_of_another_kind_times_the_frontier_again(start_night):
    (other,) = programs("clang")
    model = Gated(first=1)
    night = start_night(model)
    launcher = f"""sh -c 'test -e moved && export KBAND_CC={other}; exec "$@"' -"""
    options = ("--budget", 2, "--width", 1, "--launcher", launcher)
    agent = night.start("optimize", *night.problems(1), *MODEL, *options)
    wait_until(lambda: len(night.server.requests) == 2, "the run is under way")
    (night.folder / "moved").touch()
    os.kill(night.processes("kband-judge")[0], signal.SIGKILL)
    model.opened.set()
    assert agent.wait(120) == 0, night.printed()
    keys = night.query("kband-runs/p0", "SELECT key FROM candidates")
    assert ["clang" in row["key"] for row in keys] == [True] * 3
    assert_all_judged(night, ["kband-runs/p0"], 2)


def test_a_data_file_must_be_the_same_where_the_judge_is(start_night):
    night = start_night(Gated(first=1))
    (problem,) = night.problems(1)
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000,), }".ljust(117) + b"\n"
    for name, step in (("x.npy", 1), ("other.npy", 2)):
        values = struct.pack("<1000f", *range(0, 1000 * step, step))
        (night.folder / name).write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header + values)
    path = night.folder / problem
    path.write_text(path.read_text().replace("x f32[n]", "x f32[n] file(x.npy)"))
    assert night.json("judge", problem, "--launcher", "env")[0]["verdict"] == "ok"

    if subprocess.run([*programs("unshare"), "-rm", "true"]).returncode:
        pytest.skip("there is no way here to give the judge files of its own")
    elsewhere = """unshare -rm sh -c 'mount --bind other.npy x.npy && exec "$@"' -"""
    _, said = night.run("judge", problem, "--launcher", elsewhere, status=2)
    assert "x.npy differs" in said and "both machines share" in said
