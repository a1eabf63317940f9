"""pcie --lookup."""

import pytest

from support.harness import PROJECT, flowing, refusal, run, run_json

STATUS = {"yes": 0, "no": 1, "unknown": 3}


@pytest.mark.parametrize(
    ("name", "atomics", "platform"),
    [
        ("i5-11400F", "no", "Rocket Lake"),
        ("i511400f", "no", "Rocket Lake"),
        ("intel-core-i9-11900k", "no", "Rocket Lake"),
        ("model name\t: 11th Gen Intel(R) Core(TM) i5-11400F @ 2.60GHz", "no", "Rocket Lake"),
        ("11th Gen Intel(R) Core(TM) i7-1165G7 @ 2.80GHz", "yes", "Tiger Lake"),
        ("i7-11800H", "yes", "Tiger Lake"),
        ("Core i7 12700K", "yes", "Alder Lake"),
        ("i7-7700", "yes", "6th to 10th"),
        ("i7-8550U", "no", "Core U and Y"),
        ("i9-7900X", "yes", "Skylake-X"),
        ("AMD Ryzen 9 7900X 12-Core Processor", "yes", "Raphael"),
        ("AMD Ryzen 7 7840HS w/ Radeon 780M Graphics", "yes", "Phoenix"),
        ("Ryzen 5 5600X", "yes", "Vermeer"),
        ("r7 5800X3D", "yes", "Vermeer"),
        ("5600G", "yes", "Cezanne"),
        ("EPYC 7402", "yes", "Rome"),
        ("Threadripper 3970X", "yes", "Threadripper 3000"),
        ("Xeon E5-2670", "no", "Sandy Bridge"),
        ("E5-2680v3", "yes", "Haswell-EP"),
        ("Xeon E5-2680 v4", "unknown", "Broadwell"),
        ("Xeon Gold 6248R", "yes", "Skylake-SP"),
        ("Core Ultra 9 285K", "unknown", "Core Ultra"),
        ("rocket lake", "no", "Rocket Lake"),
        ("Xeon E5-2680 V 4", "unknown", "Broadwell"),
        ("Pentium G4560", "yes", "6th to 10th"),
        ("TB250-BTC", "no", "Intel 200"),
        ("B560", "no", "Intel 500"),
        ("X570", "no", "X570"),
        ("z790", "no", "Intel 700"),
        ("MSI B550 Tomahawk", "no", "B550"),
        ("Gigabyte B450M DS3H", "unknown", "B350"),
        ("8086:1901", "yes", "8086:1901"),
        ("thunderbolt", "no", "Thunderbolt"),
    ],
)
def test_names(name, atomics, platform):
    document = run_json("pcie", "--lookup", name, status=STATUS[atomics])
    assert document["atomics"] == atomics
    assert [platform in one["name"] for one in document["platforms"]] == [True]
    assert (document["samples"] > 0) == (atomics != "unknown")


@pytest.mark.parametrize(
    "name", ["banana", "RX 5600", "Radeon RX 7900 XT", "Xeon 6980P", "7700", "1234:5678"]
)
def test_what_is_not_known_gets_no_guess(name):
    assert "No samples" in run("pcie", "--lookup", name, status=3).stdout


def test_words_need_no_quotes_and_the_cpu_decides():
    document = run_json("pcie", "--lookup", "Ryzen", "5", "5600X", "B550", status=0)
    assert [(one["kind"], one["atomics"]) for one in document["platforms"]] == [
        ("cpu", "yes"),
        ("chipset", "no"),
    ]


def test_a_family_that_differs_within_itself():
    document = run_json("pcie", "--lookup", "11th gen", status=3)
    assert {one["atomics"] for one in document["platforms"]} == {"yes", "no"}


def test_samples_come_from_the_port_table():
    rows = [line.split("\t") for line in (PROJECT / "data/root_ports.tsv").read_text().splitlines()]
    count = sum(int(row[2]) for row in rows if "Rocket Lake" in row[-1])
    assert f"no (0 of {count} samples pass)" in flowing(run("pcie", "--lookup", "i5-11400F", status=1).stdout)


def test_the_list_of_everything():
    text = run("pcie", "--lookup").stdout
    assert all(one["name"] in text for one in run_json("pcie", "--lookup")["platforms"])
    assert max(map(len, text.splitlines())) <= 80
    assert "cannot be used with" in refusal("pcie", "--lookup", "B560", "--gpu", "0")


@pytest.mark.parametrize("name", ["Ryzen Z1 Extreme", "Ryzen 7 260"])
def test_an_unknown_model_does_not_get_its_brands_answer(name):
    assert run_json("pcie", "--lookup", name, status=3)["samples"] == 0
