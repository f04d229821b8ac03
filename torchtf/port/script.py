"""Porting the bytes of a Python file."""

import tokenize

from torchtf.port.findings import Refusal, Result
from torchtf.port.module import parse, port_module


def port_script(data: bytes) -> tuple[bytes, Result]:
    """The ported file, in its own encoding, and what was found in it."""
    try:
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        text = data.decode(encoding)
        code = text.encode()
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Refusal(f"it is not text in UTF-8, nor in an encoding that it declares ({error})") from None
    (new,), findings, uses = port_module(code, code, [(0, len(code))])
    result = Result(lines=len(code.splitlines()), changed=new != code, uses=uses, findings=findings)
    if not result.changed:
        return data, result
    if text.encode(encoding) != data:
        raise Refusal(f"writing it again as {encoding} would change other bytes")
    check_output(new)
    return new.decode().encode(encoding), result


def check_output(code: bytes) -> None:
    """Refuse to write code that does not parse."""
    try:
        parse(code)
    except Refusal as refusal:
        raise Refusal(f"the rewritten code is not valid ({refusal})", refusal.finding.line) from None
