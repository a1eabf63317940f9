"""The files for fleets, judged by Prometheus's own programs."""

import json
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

from support.amd import MI100_STALL, add_device, device_folder, table
from support.harness import COMMAND, PROJECT, environment, write
from support.serving import Server, debian_program, eventually

PACKAGING = PROJECT / "packaging"


def query(port, expression):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(
            f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
        ) as reply:
            return [float(row["value"][1]) for row in json.load(reply)["data"]["result"]]
    except urllib.error.URLError:
        return []


def test_prometheus_gets_the_energy_and_every_dashboard_query_has_data(emulated, tmp_path):
    root = emulated(2)
    frozen = table("1.3", average_socket_power=250, energy_accumulator=MI100_STALL)
    write(device_folder(root, 0), {"gpu_metrics": frozen})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Server("--root", root) as server:
        job = {"job_name": "gpus", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
        write(
            tmp_path, {"config": json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})}
        )
        command = [debian_program("prometheus"), "--config.file=config", "--storage.tsdb.path=data"]
        with subprocess.Popen(
            [*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=tmp_path
        ) as prometheus:
            try:
                eventually(lambda: query(port, "count_over_time(gpukeel_gpus[1m]) > 11"), 90)
                gained = query(port, 'increase(gpukeel_energy_joules_total{gpu="0"}[10s])')
                assert gained == pytest.approx([2500], rel=0.02)
                for panel in json.loads((PACKAGING / "grafana/dashboard.json").read_text())["panels"]:
                    expression = panel["targets"][0]["expr"].replace("$instance", ".*")
                    assert query(
                        port, expression.replace("$__range", "1m").replace("$__rate_interval", "5s")
                    ), panel
            finally:
                prometheus.kill()


ALERTS = {
    "GpuHardwareFault": (
        'gpukeel_doctor_finding{id="ecc-errors",severity="%s"}',
        "fault",
        "advice",
        "1x30",
        "1x30",
    ),
    "GpuNotAnswering": (
        'gpukeel_reading_absent{metric="power",reason="%s"}',
        "gone",
        "asleep",
        "1x30",
        "1x30",
    ),
    "GpuMissing": ('gpukeel_gpus_with_driver{instance="%s"}', "a", "b", "8x5 7x25", "7x5 8x25"),
    "GpuTooHot": ('gpukeel_throttle_thermal{gpu="%s"}', "0", "1", "1x30", "0x26 1x3"),
    "GpuEnergyIncomplete": (
        'gpukeel_energy_unmeasured_seconds_total{gpu="%s"}',
        "0",
        "1",
        "0+60x30",
        "0+1x30",
    ),
}


def test_each_alert_fires_and_has_a_near_miss(tmp_path):
    rules, tests = PACKAGING / "prometheus/alerts.yml", []
    assert rules.read_text().count("- alert:") == len(ALERTS)
    for alert, (series, bad, good, bad_values, good_values) in ALERTS.items():
        for label, values, fired in (
            (bad, bad_values, [{"labels": "{}", "value": 1}]),
            (good, good_values, []),
        ):
            count = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})'
            check = {"expr": count, "eval_time": "30m", "exp_samples": fired}
            given = [{"series": series % label, "values": values}]
            tests.append({"interval": "1m", "input_series": given, "promql_expr_test": [check]})
    write(tmp_path, {"tests": json.dumps({"rule_files": [str(rules)], "tests": tests})})
    subprocess.run([debian_program("promtool"), "test", "rules", tmp_path / "tests"], check=True)


def slurm(script, tmp_path, **settings):
    write(tmp_path, {"scontrol": '#!/bin/sh\necho "$@"'})
    (tmp_path / "scontrol").chmod(0o755)
    given = {
        "GPUKEEL": COMMAND,
        "SCONTROL": tmp_path / "scontrol",
        "SLURMD_NODENAME": "n1",
        "SLURM_JOB_ID": 7,
        "GPUKEEL_CONFIRM_SECONDS": 0,
    }
    env = environment(**given | settings, GPUKEEL_STATE_DIR=tmp_path, GPUKEEL_REPORTS=tmp_path / "reports")
    done = subprocess.run(
        [PACKAGING / "slurm" / script], env=env, capture_output=True, text=True, check=True, timeout=60
    )
    return done.stdout.strip()


def test_the_health_check_drains_only_for_listed_faults(emulated, tmp_path):
    root = emulated(2)

    def check(**settings):
        return slurm("health-check.sh", tmp_path, **{"GPUKEEL_ROOT": root} | settings)

    write(
        device_folder(root, 0),
        {"gpu_metrics": table("1.3", average_socket_power=9, energy_accumulator=MI100_STALL)},
    )
    assert check(GPUKEEL_EXPECT_GPUS=2) == check(GPUKEEL_ROOT="/no/such/root", GPUKEEL_EXPECT_GPUS=2) == ""
    assert check(GPUKEEL_EXPECT_GPUS=8).endswith("gpu-missing")
    write(device_folder(root, 1), {"ras/umc_err_count": "ue: 3\nce: 0"})
    assert check() == "update NodeName=n1 State=DRAIN Reason=gpukeel: ecc-errors"
    assert check(GPUKEEL_DRAIN_FOR="overheating") == ""
    # A fault that has passed by the second look.
    errors = device_folder(root, 1) / "ras/umc_err_count"
    write(tmp_path, {"healing": f'#!/bin/sh\n{COMMAND} "$@"\nprintf "ue: 0\\nce: 0\\n" >{errors}'})
    (tmp_path / "healing").chmod(0o755)
    assert check(GPUKEEL=tmp_path / "healing") == ""
    add_device(root, 0x738C, driver=None)
    assert check(GPUKEEL_EXPECT_GPUS=3).endswith("gpu-missing")


def test_prolog_and_epilog_leave_a_report_and_never_fail(emulated, tmp_path):
    root = emulated()
    slurm("prolog.sh", tmp_path, GPUKEEL_ROOT=root)
    time.sleep(0.3)
    slurm("epilog.sh", tmp_path, GPUKEEL_ROOT=root)
    (report,) = (tmp_path / "reports").glob("7.*.json")
    assert len(json.loads(report.read_text())["gpus"]) == 1
    for script in ("prolog.sh", "epilog.sh"):
        assert slurm(script, tmp_path, GPUKEEL_ROOT="/no/such/root") == ""
