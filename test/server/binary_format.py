"""The binary form of a model or method, written from its specification in docs/models.md."""

import base64
import math
import struct
from typing import Any

VERSION = b"\x02"
NULL, FALSE, TRUE, INT8, INT32, INT64, FLOAT32, FLOAT64 = range(8)
SHORT_STRING, STRING, BYTES, FLOAT32_ARRAY, FLOAT64_ARRAY, ARRAY, OBJECT = range(8, 15)

CONSTANTS = {NULL: None, FALSE: False, TRUE: True}
SCALAR_FORMATS = {INT8: "<b", INT32: "<i", INT64: "<q", FLOAT32: "<f", FLOAT64: "<d"}
ITEM_FORMATS = {FLOAT32_ARRAY: "<f", FLOAT64_ARRAY: "<d"}
BASE64_CHUNK_BYTES = 49_152


class Encoded(bytes):
    """A value that is already encoded, possibly in an invalid way."""


def is_float32(number: float) -> bool:
    return abs(number) <= 3.4028234663852886e38 and struct.unpack("f", struct.pack("f", number))[0] == number


def encode_sized(type_code: int, payload: bytes) -> Encoded:
    return Encoded(
        struct.pack("<BB" if type_code == SHORT_STRING else "<BI", type_code, len(payload)) + payload
    )


def encode_scalar(type_code: int, number: float) -> Encoded:
    return Encoded(bytes([type_code]) + struct.pack(SCALAR_FORMATS[type_code], number))


def encode_array(items: list[Any]) -> Encoded:
    if not items or not all(item is None or isinstance(item, float) for item in items):
        return encode_sized(ARRAY, b"".join(map(encode_value, items)))
    type_code = FLOAT32_ARRAY if all(item is None or is_float32(item) for item in items) else FLOAT64_ARRAY
    numbers = (math.nan if item is None else item for item in items)
    return encode_sized(type_code, b"".join(struct.pack(ITEM_FORMATS[type_code], x) for x in numbers))


def encode_value(value: object) -> Encoded:
    match value:
        case Encoded():
            return value
        case None | bool():
            return Encoded([NULL if value is None else FALSE + value])
        case int():
            return encode_scalar(
                INT8 if -128 <= value < 128 else INT32 if -(2**31) <= value < 2**31 else INT64, value
            )
        case float():
            return encode_scalar(FLOAT32 if is_float32(value) else FLOAT64, value)
        case str():
            return encode_sized(SHORT_STRING if len(value.encode()) < 256 else STRING, value.encode())
        case bytes():
            return encode_sized(BYTES, value)
        case list():
            return encode_array(value)
        case dict():
            members = (encode_value(key) + encode_value(value[key]) for key in sorted(value, key=str.encode))
            return encode_sized(OBJECT, b"".join(members))
    raise TypeError(value)


def decode_payload(type_code: int, payload: bytes) -> object:
    if type_code in (SHORT_STRING, STRING):
        return payload.decode()
    if type_code == BYTES:
        return payload
    if type_code in ITEM_FORMATS:
        return [None if math.isnan(x) else x for (x,) in struct.iter_unpack(ITEM_FORMATS[type_code], payload)]
    children, offset = [], 0
    while offset < len(payload):
        child, offset = decode_value(payload, offset)
        children.append(child)
    return children if type_code == ARRAY else dict(zip(children[::2], children[1::2], strict=True))


def decode_value(data: bytes, offset: int) -> tuple[object, int]:
    """The value at `offset`, and the offset of its end."""
    type_code = data[offset]
    if type_code in CONSTANTS:
        return CONSTANTS[type_code], offset + 1
    field_format = SCALAR_FORMATS.get(type_code, "<B" if type_code == SHORT_STRING else "<I")
    (field,) = struct.unpack_from(field_format, data, offset + 1)
    end = offset + 1 + struct.calcsize(field_format)
    if type_code in SCALAR_FORMATS:
        return field, end
    return decode_payload(type_code, data[end : end + field]), end + field


def encode_binary(value: object) -> bytes:
    return VERSION + encode_value(value)


def decode_binary(data: bytes) -> dict[str, Any]:
    assert data.startswith(VERSION)
    value, end = decode_value(data, len(VERSION))
    assert end == len(data)
    assert isinstance(value, dict)
    return value


def split_base64(data: bytes) -> list[str]:
    """The text form of bytes, for the argument `default` of json.dumps."""
    starts = range(0, len(data), BASE64_CHUNK_BYTES)
    return [base64.b64encode(data[start : start + BASE64_CHUNK_BYTES]).decode() for start in starts]


def mix_bits(word: int) -> int:
    """The finalizer of SplitMix64."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = (word ^ word >> shift) * multiplier % 2**64
    return word ^ word >> 31


def make_text_datum(text: str) -> bytes:
    """The data of the datum that version 0.1.0 wrote for `text`: a digest, then the text."""
    data = text.encode()
    total = len(data)
    for count, start in enumerate(range(0, len(data), 8), 1):
        word = int.from_bytes(data[start : start + 8], "little" if start + 8 <= len(data) else "big")
        total += mix_bits((word + count * 0x9E3779B97F4A7C15) % 2**64)
    return struct.pack("<Q", mix_bits(total % 2**64)) + data
