"""Finds figures about speed in a model's words. A pull request gives only those that the verifier measured."""

import re

NUMBER = (
    r"(?<![\w.])(?:\d[\d,]{0,12}(?:\.\d+)?\+?|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|thirty|forty"
    r"|fifty|hundreds?|thousands?)"
)
RATIO = (
    rf"(?:{NUMBER}[ -]?(?:x\b|\u00d7|(?:of )?times\b|fold\b|%|per ?cent\b)|\btwice\b|\borders? of magnitude\b"
    rf"|\ba factor of {NUMBER}|\b(?:by|in) half\b)"
)
DURATION = rf"{NUMBER} ?(?:[mn\u00b5u]?s|(?:milli|micro|nano)?sec(?:ond)?s?|min(?:ute)?s?)\b"
RATE = rf"{NUMBER}[kM]? ?\w{{0,12}} ?(?:/ ?s(?:ec)?|per second)\b"
FIGURE = f"(?i){RATIO}|{DURATION}|{RATE}"
"""In a change that is about speed, any of these is a figure about speed."""

GAIN = r"(?:faster|quicker|slower|as (?:fast|quick|slow)\w*|speed-? ?ups?|(?:less|more) (?:time|latency|throughput))"
SPEED = r"(?:faster|quicker|slower|speed-? ?ups?|speeds? (?:\S+ ){0,3}up|sped|latency|throughput|run ?time|performance)"
SPEED_FIGURE = (
    rf"(?i)(?:{RATIO}|{DURATION})[*_]* (?:{GAIN}|(?:speed|performance) (?:gain|boost|improvement|increase)s?\b)"
    rf"|(?:{RATIO}) the (?:speed|throughput)"
    rf"|\b{SPEED}\b[^.;\n]{{0,40}}?(?:\b(?:by|of|is) (?:\w+ |~){{0,2}}?|: |(?=(?:by|in) half))(?:{RATIO})"
    rf"|\b(?:{SPEED}|takes?|took|(?:runs?|ran|finishes) in)\b[^.;\n]{{0,40}}?(?:{DURATION}|{RATE})"
    rf",? ?(?:to|down to|down from|instead of|rather than|not|vs\.?|->|\u2192) ?(?:{DURATION}|{RATE})"
)


def find(words: str, is_about_speed: bool = False) -> str:
    """The first figure about speed, or nothing."""
    found = re.search(SPEED_FIGURE, words) or (is_about_speed and re.search(FIGURE, words))
    return found[0] if found else ""


def without(words: str) -> str:
    return re.sub(SPEED_FIGURE, lambda found: re.sub(FIGURE, "(unmeasured)", found[0]), words)
