"""The check digits of card and identity numbers. Each function takes a number in capitals, without separators."""

TAIWAN_LETTERS = "ABCDEFGHJKLMNPQRSTUVXYWZIO"  # they stand for 10, 11 and so on


def is_card_number(number: str) -> bool:
    """Luhn's check (ISO/IEC 7812)."""
    digits = [int(digit) for digit in reversed(number)]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def is_mainland_id(number: str) -> bool:
    """ISO 7064 MOD 11-2, as GB 11643 has it."""
    values = [10 if character == "X" else int(character) for character in reversed(number)]
    return sum(value * 2**place for place, value in enumerate(values)) % 11 == 1


def is_taiwan_id(number: str) -> bool:
    values = [*divmod(10 + TAIWAN_LETTERS.index(number[0]), 10), *map(int, number[1:])]
    weights = (1, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1)
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) % 10 == 0


def is_hong_kong_id(number: str) -> bool:
    """Letters count from 10, and a missing first letter as 36."""
    values = [36] * (9 - len(number)) + [int(character, 36) for character in number]
    return sum(value * (9 - place) for place, value in enumerate(values)) % 11 == 0
