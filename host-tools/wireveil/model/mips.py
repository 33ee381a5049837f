"""As much of a MIPS32 instruction as its cost depends on."""

from typing import NamedTuple

STACK_POINTER, _RETURN_ADDRESS = 29, 31
_SPECIAL, _JAL, _ORI, _SPECIAL2, _SPECIAL3 = 0, 3, 13, 28, 31


class Instruction(NamedTuple):
    is_nop: bool = False
    multiplies: bool = False
    writes: int = 0  # the register; 0 for none
    base: int | None = None  # of a load or store
    displacement: int = 0
    ends_stage: int | None = None  # WV_MARK_STAGE


def decode(word: int) -> Instruction:
    opcode, rs, rt, rd = word >> 26, word >> 21 & 31, word >> 16 & 31, word >> 11 & 31
    function, immediate = word & 63, (word & 0xFFFF ^ 0x8000) - 0x8000
    if word == 0:
        return Instruction(is_nop=True)
    if opcode == _ORI and rs == rt == 0:
        return Instruction(ends_stage=immediate)
    if opcode >= 40:
        return Instruction(base=rs, displacement=immediate)
    if opcode >= 32:
        return Instruction(writes=rt, base=rs, displacement=immediate)
    if opcode == _SPECIAL:
        return Instruction(writes=rd, multiplies=function in (24, 25))
    if opcode == _SPECIAL2:
        return Instruction(writes=rd, multiplies=function < 8)
    if opcode == _SPECIAL3:
        return Instruction(writes=rd if function == 32 else rt)
    if opcode == _JAL:
        return Instruction(writes=_RETURN_ADDRESS)
    return Instruction(writes=rt if 8 <= opcode < 16 else 0)
