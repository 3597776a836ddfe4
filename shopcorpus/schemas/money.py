"""Money is an integer of minor units and an ISO 4217 code."""

from decimal import ROUND_HALF_UP, Decimal

# Currencies whose minor unit is not a hundredth.
_DECIMALS = {
    **dict.fromkeys(["BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW"], 0),
    **dict.fromkeys(["PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"], 0),
    **dict.fromkeys(["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"], 3),
}
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "CNY": "¥"}


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency, 2)


def to_minor(amount: Decimal, currency: str) -> int:
    return int(amount.scaleb(decimals(currency)).to_integral_value(ROUND_HALF_UP))


def format_money(minor: int, currency: str) -> str:
    """An amount as an agent would write it: `$12.50`, or `1200 JPY`."""
    places = decimals(currency)
    amount = f"{abs(minor) / 10**places:.{places}f}"
    text = _SYMBOLS[currency] + amount if currency in _SYMBOLS else f"{amount} {currency}"
    return f"-{text}" if minor < 0 else text
