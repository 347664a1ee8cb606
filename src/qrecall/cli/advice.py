"""The library's advice names Python's arguments. A command's user needs its options instead."""

import re

_OPTIONS = {
    r"pass Shots\(\.\.\., protocol.*": (
        "leave out --shots, or pass --observables that it gives: occupations for --measure z, and "
        "otherwise x or y"
    ),
    r'protocol="online"( reads .*: ).*': r"--stream\1leave out --observables",
    r", though between=Decay\(.*\) will do": "",
    r"give the reservoir itself levels \(for example levels=(\d+)\).*": (
        r"pass --levels, for example --levels \1, and no --circuit-levels"
    ),
    r"pass levels to the reservoir \(for example levels=(\d+)\)": (
        r"pass --levels, for example --levels \1"
    ),
    r"use the synthesis Compact\(\)(.*?)\. Shots gets.*": r"--synthesis compact\1",
    r"pass Compact\(levels=\.\.\.\)": "pass --circuit-levels",
    r"levels=None and Compact\(levels=\.\.\.\)": "--circuit-levels in place of --levels",
    r'Inject\("mixed"\)': "--inject mixed",
}


def in_options(message: str) -> str:
    for python, options in _OPTIONS.items():
        message = re.sub(python, options, message)
    return message
