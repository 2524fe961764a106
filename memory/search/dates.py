"""The days that a query names."""

import calendar
import re
from datetime import date

_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = "|".join([*_MONTHS.split(), *_NUMBERS, "sept"])
_DAY = r"\d{1,2}(?!\d)"
_ORDINAL = r"(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"\b(?:(?P<iso>{_YEAR}-\d\d(?:-\d\d)?)"
    rf"|(?:(?P<before>{_DAY}){_ORDINAL} (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<after>{_DAY}){_ORDINAL})?(?:,? ?(?:of )?(?P<year>{_YEAR}))?"
    rf"|(?<=in )(?P<whole_year>{_YEAR}))(?!\d)",
    re.IGNORECASE | re.ASCII,
)
_PREPOSITION = re.compile(r"\b(?:in|of|during|since|last|early|late|mid)[ -]$", re.IGNORECASE)
_MOST_YEARS = 30

ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|day|date))\b", re.I)
TELLS_WHEN = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:19|20)\d\d"
    r"|(?:last|next|this|past) (?:night|week(?:end)?|month|year|summer|winter|spring|fall|autumn)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:days|weeks|months|years))\b",
    re.IGNORECASE,
)


def named_periods(query: str, years: range) -> list[tuple[int, int]]:
    """The first and last day of each, as ordinals. A date without a year may be in any `years`."""
    periods = []
    for match in _DATE.finditer(query):
        if match["whole_year"]:
            whole = int(match["whole_year"])
            periods.append((date(whole, 1, 1).toordinal(), date(whole, 12, 31).toordinal()))
            continue
        if match["iso"]:
            year, month, day = [*map(int, match["iso"].split("-")), 0][:3]
        else:
            year = int(match["year"] or 0)
            month = _NUMBERS[match["month"][:3].lower()]
            day = int(match["before"] or match["after"] or 0)
            # Alone, "may" and "march" are more often verbs, and "April" and "Jan" people.
            if not (year or day or _PREPOSITION.search(query, 0, match.start())):
                continue
        for candidate in [year] if year else years[-_MOST_YEARS:]:
            try:
                last = day or calendar.monthrange(candidate, month)[1]
                first = date(candidate, month, day or 1)
            except ValueError:
                continue
            periods.append((first.toordinal(), first.replace(day=last).toordinal()))
    return periods
