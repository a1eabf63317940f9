"""Man pages and completions, judged by the programs that read them."""

import re
import subprocess

import pytest

from support.harness import program, refusal, run, run_json

COMMANDS = re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.M)


def test_each_page_is_sound_and_has_each_option(tmp_path):
    run("manual", "-o", tmp_path)
    assert len(COMMANDS) >= 15
    for command in ["", *COMMANDS]:
        page = tmp_path / f"gpukeel{command and '-'}{command}.1"
        done = subprocess.run(
            [program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page],
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stderr == "" and page.read_text() == run("manual", *command.split()).stdout
        assert set(re.findall(r"--[a-z-]+", run(*command.split(), "--help").stdout)) - {
            "--help",
            "--version",
        } <= set(re.findall(r"--[a-z-]+", done.stdout))
    assert "no command" in refusal("manual", "lisst") and "bash, zsh or fish" in refusal("completion", "csh")
    assert run_json("completion", "fish")["text"] == run("completion", "fish").stdout


def in_bash(script, line, folder):
    line = line.replace("=", " = ")
    words = " ".join(f"'{word}'" for word in line.split(" "))
    ask = (
        f'source "$0"; COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}; _gpukeel; echo "${{COMPREPLY[*]}}"'
    )
    return subprocess.check_output(["bash", "-c", ask, script], cwd=folder, text=True).split()


def in_fish(script, line, folder):
    said = subprocess.check_output(
        [program("fish"), "--no-config", "-c", f"source {script}; complete -C '{line}'"],
        cwd=folder,
        text=True,
        env={"HOME": script.parent, "PATH": "/usr/bin"},
    )
    return [one.split("\t")[0] for one in said.splitlines()]


def in_zsh(script, line, folder):
    """Its completion works only in a terminal. A lone candidate is put on the line, which is then printed."""
    ask = f"""
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'autoload compinit; compinit -u -D; source {script}; show() {{ print -r "<<$BUFFER>""${{:->}}"; exit }}; zle -N show; bindkey "^T" show; print RE""ADY'
        zpty -r shell said '*READY*'; zpty -w -n shell $'{line}\\t\\x14'; zpty -r shell said '*<<*>>*'; print -r -- $said"""
    said = subprocess.check_output([program("zsh"), "-f", "-c", ask], cwd=folder, text=True, timeout=30)
    return re.findall(r"<<(.*)>>", said)[-1].rstrip("=").split()[-1:]


@pytest.mark.parametrize(("shell", "complete"), [("bash", in_bash), ("zsh", in_zsh), ("fish", in_fish)])
def test_completion(tmp_path, shell, complete):
    script, folder = tmp_path / "script", tmp_path / "files"
    script.write_text(run("completion", shell).stdout)
    folder.mkdir()
    (folder / "report.txt").touch()
    for line, word in {
        "gpukeel doc": "doctor",
        "gpukeel measure --repe": "--repeat",
        "gpukeel --json doctor rep": "report.txt",
        "gpukeel doctor --explain kfd-p": "kfd-permission",
        "gpukeel check --atomics y": "yes",
        "gpukeel metric fan_s": "fan_speed",
        "gpukeel list --root rep": "report.txt",
        "gpukeel --root x sup": "support",
        "gpukeel measure -- whoam": "whoami",
    }.items():
        assert set(complete(script, line, folder)) == {word}, line
    assert complete(script, "gpukeel list --root=rep", folder)[0].removeprefix("--root=") == "report.txt"
