"""What can be seen while the job runs: top, metrics, and a recording that is being written."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest
from harness import COMMAND, MIB, PYTHON, ROOT, recorded, wait_until

ALERTS = ROOT / "examples/prometheus_alerts.yml"
HOSTILE = 'a"\\\n\x1b[2J}'
# It leaks until its input ends, in a file and under a key whose names are HOSTILE.
ENDLESS = f"""
    import os, select, sys
    print(os.getpid(), flush=True)
    kept = {{{HOSTILE!r}: []}}
    leak = compile("kept[key].append(bytearray(b'x') * (1 << 19))", {HOSTILE!r} + ".py", "exec")
    key = {HOSTILE!r}
    while not select.select([sys.stdin], [], [], 0.03)[0]:
        exec(leak)
    """


def need(program):
    return shutil.which(program) or pytest.skip(f"scripts/test installs {program}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(port, path):
    with suppress(ConnectionError):
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as answer:
                return answer.read().decode()
        except HTTPError as error:
            return str(error.code)
        except URLError:
            pass
    return ""


@contextmanager
def leaking(memwhy, flags=""):
    with memwhy.start(PYTHON, memwhy.script(ENDLESS), flags=f"--quiet {flags}") as running:
        running.job = int(running.stdout.readline())
        yield running
    assert running.returncode == 0


@contextmanager
def in_tmux(memwhy, *command):
    def tmux(*words):
        line = [need("tmux"), "-u", "-S", "tmux.socket", *words]
        return subprocess.run(line, cwd=memwhy.folder, capture_output=True, text=True).stdout

    shell = f"{shlex.join(map(str, command))}; echo status $?; exec sleep 600"
    tmux("new-session", "-d", "-x", "80", "-y", "24", shell)
    try:
        yield tmux
    finally:
        tmux("kill-server")


def screen_with(tmux, pattern):
    def look():
        screen = tmux("capture-pane", "-p")
        is_there = re.search(pattern, screen)
        assert is_there or not re.search(r"^status \d", screen, re.MULTILINE), screen
        return is_there and screen

    return wait_until(look)


def test_top_follows_a_job_in_a_terminal(memwhy):
    with leaking(memwhy) as running, in_tmux(memwhy, COMMAND, "top", running.job) as tmux:
        screen = screen_with(tmux, r"MiB/s  kept\[.*\(cause: held\)")
        assert "GROWING" in screen
        assert "limit is reached" in " ".join(screen.split())
        assert re.search(r"\+.* MiB/s  live +▁.*█", screen)
        assert re.search(r'MiB/s  a"\\\?\?\[2J}\.py:1', screen)
        tmux("send-keys", "Right")
        screen_with(tmux, rf"limit .*: python.* \(pid {running.job}\)")
        tmux("resize-window", "-x", "20", "-y", "3")
        tmux("resize-window", "-x", "100", "-y", "30")
        screen_with(tmux, r"(?s)live +[▁-█]{48}\n.*HOLDER\n.*kept")
        tmux("send-keys", "q")
        screen_with(tmux, "status 0")


def test_top_takes_a_process_that_is_too_new_to_be_in_the_recording(memwhy):
    once_recording = f"until {COMMAND} top $PPID; do :; done"
    done = memwhy.run("sh", "-c", f"{once_recording}; sh -c '{COMMAND} top $$; exit'; exit")
    assert done.stdout.count("recorded for") == 2, done.stderr


def test_top_shows_each_gpu(memwhy):
    with in_tmux(memwhy, COMMAND, "top", recorded(memwhy, "gpu/kept_logits")) as tmux:
        screen_with(tmux, r"cuda:0 of python")
        tmux("send-keys", "Left")
        screen_with(tmux, r"(?s)limit [^\n]*: cuda:0 of.*  live .*on cuda:0")


def test_top_says_what_to_do_for_a_process_that_is_not_recorded(memwhy):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        done = memwhy("top", str(other.pid))
    assert done.returncode == 2
    assert f"memwhy watch {other.pid}" in done.stderr


def test_prometheus_scrapes_a_finding_while_other_clients_hang(memwhy):
    port, own_port = free_port(), free_port()
    scrape = {"job_name": "job", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    settings = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}}
    settings |= {"scrape_configs": [scrape], "rule_files": [str(ALERTS)]}
    (memwhy.folder / "prometheus.yml").write_text(json.dumps(settings))
    command = [need("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command.append(f"--web.listen-address=127.0.0.1:{own_port}")

    def query(expression):
        answer = get(own_port, f"/api/v1/query?query={quote(expression)}")
        return json.loads(answer)["data"]["result"] if answer.startswith("{") else []

    with ExitStack() as stack:
        running = stack.enter_context(leaking(memwhy, f"--metrics {port} --limit 8G"))
        server = subprocess.Popen(command, cwd=memwhy.folder, stderr=subprocess.DEVNULL)
        stack.enter_context(server)
        stack.callback(server.terminate)
        for _ in range(20):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET /met")
        (series,) = wait_until(lambda: query('memwhy_finding_bytes{holder=~"kept.*"}'))
        wait_until(lambda: query('ALERTS{alertname="MemoryLimitWithinAnHour"}'))
        page = get(port, "/metrics")
        assert [get(port, path) for path in ("/", "/metrics/../job.py")] == ["404", "404"]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))
        assert running.poll() is None
    subprocess.run([need("promtool"), "check", "metrics"], input=page, text=True, check=True)
    assert series["metric"]["site"] == 'a"\\??[2J}.py:1'
    assert series["metric"]["id"] == memwhy.report()["findings"][0]["id"]
    assert get(port, "/metrics") == ""


def test_watch_serves_metrics_and_top(memwhy):
    port = free_port()
    job = [PYTHON, memwhy.script(ENDLESS)]
    with subprocess.Popen(job, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        pid = running.stdout.readline().decode().strip()
        watch = [COMMAND, "watch", pid, "--quiet", "--metrics", f"localhost:{port}"]
        with subprocess.Popen(watch, cwd=memwhy.folder) as watching:
            try:
                wait_until(lambda: 'verdict="growing"} 1' in get(port, "/metrics"))
                assert f"(pid {pid})" in memwhy("top", pid).stdout
            finally:
                watching.terminate()


def test_a_port_that_is_taken_is_refused_before_the_job_starts(memwhy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = memwhy.run("echo", "started", flags=f"--metrics {server.getsockname()[1]}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Address already in use" in done.stderr
    assert not memwhy.recording.exists()


def test_a_stopped_reader_does_not_keep_the_recorder_from_writing(memwhy):
    with leaking(memwhy):
        wait_until(lambda: memwhy.report()["seconds"] > 0)
        # By its second call about locks, a reader that takes them has its own.
        stopping = ["-e", "trace=fcntl", "-e", "inject=fcntl:signal=STOP:when=2", "-o", "calls"]
        report = [need("strace"), *stopping, COMMAND, "report", memwhy.recording]
        with subprocess.Popen(report, cwd=memwhy.folder, stdout=subprocess.DEVNULL) as reader:
            try:
                calls = memwhy.folder / "calls"
                wait_until(lambda: calls.exists() and "stopped by" in calls.read_text())
                before = memwhy.report()["seconds"]
                wait_until(lambda: memwhy.report()["seconds"] > before + 1)
            finally:
                children = f"/proc/{reader.pid}/task/{reader.pid}/children"
                for pid in Path(children).read_text().split():
                    os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize(
    "name", ["causes/outputs_list", "torchsharp/no_disposal", "gpu/kept_logits"]
)
def test_pprof_shows_the_reports_peak_by_stack(memwhy, name):
    done = memwhy("report", recorded(memwhy, name), "--json", "--pprof", "peak.pb.gz")
    peak = json.loads(done.stdout)["peak"]
    pprof = [need("go"), "tool", "pprof", "-top", "-lines", "-cum", "-unit=B", "-nodefraction=0"]
    table = subprocess.check_output([*pprof, "peak.pb.gz"], cwd=memwhy.folder, text=True)
    assert f" of {peak['bytes']}B total" in table
    line = next(line for line in peak["lines"] if line["site"] and line["site"]["line"])
    place = re.escape("{function} {file}:{line}".format(**line["site"]))
    (cumulative,) = re.findall(rf"(\d+)B +[\d.]+% +{place}$", table, re.MULTILINE)
    assert int(cumulative) >= line["bytes"] > MIB
    assert re.search(r"\.so[.\d]*$", table, re.MULTILINE)


def test_a_profile_replaces_only_a_profile(memwhy):
    recording = recorded(memwhy, "causes/outputs_list")
    for _ in range(2):
        assert memwhy("report", recording, "--pprof", "peak.pb.gz").returncode == 0
    assert "not a memwhy profile" in memwhy("report", recording, "--pprof", recording).stderr
