//go:build !purego

#include "textflag.h"

// Eight codes take `width` bytes, and are moved between those and the eight bytes of a 64-bit lane by halving.

DATA reversed<>+0(SB)/8, $0x08090a0b0c0d0e0f
DATA reversed<>+8(SB)/8, $0x0001020304050607
GLOBL reversed<>(SB), RODATA|NOPTR, $16

#define SPLAT(value, x, y) \
	MOVQ         value, AX \
	VMOVQ        AX, x     \
	VPBROADCASTQ x, y

// LOOK_UP ORs into Y2 the entries of a 16-byte table for the bytes of Y0 that are under 16, and then lowers all
// by 16. Adding 0x70 with saturation sets the top bit of every other byte, which makes VPSHUFB give 0.
#define LOOK_UP(offset) \
	VBROADCASTI128 offset(BX), Y3 \
	VPADDUSB       Y14, Y0, Y1    \
	VPSHUFB        Y1, Y3, Y1     \
	VPOR           Y1, Y2, Y2     \
	VPSUBB         Y13, Y0, Y0

#define CONSTANTS \
	VBROADCASTI128 reversed<>(SB), Y15   \
	SPLAT($0x7070707070707070, X14, Y14) \
	SPLAT($0x1010101010101010, X13, Y13) \
	LEAQ           (CX)(CX*2), R8

// func packSymbols(dst, text *byte, n int, width uint64, codes *[256]byte) uint32
TEXT ·packSymbols(SB), NOSPLIT, $0-44
	MOVQ dst+0(FP), DI
	MOVQ text+8(FP), SI
	MOVQ n+16(FP), DX
	MOVQ width+24(FP), CX
	MOVQ codes+32(FP), BX
	CONSTANTS

	// Y12 has the bytes 1 and 2^width, Y11 the words 1 and 2^(2 width), and Y10 the shift 4 width.
	MOVQ         $256, AX
	SHLQ         CX, AX
	INCQ         AX
	VMOVQ        AX, X12
	VPBROADCASTW X12, Y12
	MOVQ         $65536, AX
	SHLQ         CX, AX
	SHLQ         CX, AX
	INCQ         AX
	VMOVQ        AX, X11
	VPBROADCASTD X11, Y11
	LEAQ         (CX)(R8*1), R9
	SPLAT(R9, X10, Y10)
	VPXOR        Y9, Y9, Y9
	VPXOR        Y8, Y8, Y8 // gathers the top bits of symbols and codes

loop:
	VPERMQ  $0x4e, -32(SI)(DX*1), Y0
	VPSHUFB Y15, Y0, Y0
	VPOR    Y0, Y8, Y8
	VPXOR   Y2, Y2, Y2
	LOOK_UP(0)
	LOOK_UP(16)
	LOOK_UP(32)
	LOOK_UP(48)
	LOOK_UP(64)
	LOOK_UP(80)
	LOOK_UP(96)
	LOOK_UP(112)
	VPOR    Y2, Y8, Y8

	VPMADDUBSW Y2, Y12, Y2
	VPMADDWD   Y11, Y2, Y2
	VPSRLQ     $32, Y2, Y1
	VPSLLVQ    Y10, Y1, Y1
	VPBLENDD   $0xaa, Y9, Y2, Y2
	VPOR       Y1, Y2, Y2

	VEXTRACTI128 $1, Y2, X1
	VMOVQ        X2, (DI)
	VPEXTRQ      $1, X2, (DI)(CX*1)
	VMOVQ        X1, (DI)(CX*2)
	VPEXTRQ      $1, X1, (DI)(R8*1)
	ADDQ         R9, DI
	SUBQ         $32, DX
	JNZ          loop

	VPMOVMSKB Y8, AX
	MOVL      AX, ret+40(FP)
	VZEROUPPER
	RET

// HALVE splits each field of Y0 in two: it keeps the bits of mask, and moves those above them up by the shift
// and into the mask's place in the upper half.
#define HALVE(shift, mask, shiftUp, half) \
	VPSRLVQ shift, Y0, Y1 \
	VPAND   mask, Y0, Y0  \
	VPAND   mask, Y1, Y1  \
	shiftUp half, Y1, Y1  \
	VPOR    Y1, Y0, Y0

// FIELD sets shift to the bits in R9, and mask to that many low bits in each element.
#define FIELD(shiftX, shiftY, maskX, maskY, broadcast) \
	SPLAT(R9, shiftX, shiftY) \
	XORQ      AX, AX          \
	BTSQ      R9, AX          \
	DECQ      AX              \
	VMOVQ     AX, maskX       \
	broadcast maskX, maskY

// func unpackSymbols(text, stream *byte, n int, width uint64, symbols *[64]byte)
TEXT ·unpackSymbols(SB), NOSPLIT, $0-40
	MOVQ text+0(FP), DI
	MOVQ stream+8(FP), SI
	MOVQ n+16(FP), DX
	MOVQ width+24(FP), CX
	MOVQ symbols+32(FP), BX
	CONSTANTS
	MOVQ CX, R9
	FIELD(X12, Y12, X11, Y11, VPBROADCASTW)
	ADDQ R9, R9
	FIELD(X10, Y10, X9, Y9, VPBROADCASTD)
	ADDQ R9, R9
	FIELD(X8, Y8, X7, Y7, VPBROADCASTQ)

loop:
	VMOVQ       (SI), X0
	VPINSRQ     $1, (SI)(CX*1), X0, X0
	VMOVQ       (SI)(CX*2), X1
	VPINSRQ     $1, (SI)(R8*1), X1, X1
	VINSERTI128 $1, X0, Y1, Y0
	HALVE(Y8, Y7, VPSLLQ, $32)
	HALVE(Y10, Y9, VPSLLD, $16)
	HALVE(Y12, Y11, VPSLLW, $8)
	VPSHUFB     Y15, Y0, Y0
	VPXOR       Y2, Y2, Y2
	LOOK_UP(0)
	LOOK_UP(16)
	LOOK_UP(32)
	LOOK_UP(48)
	VMOVDQU     Y2, -32(DI)(DX*1)
	ADDQ        R9, SI
	SUBQ        $32, DX
	JNZ         loop
	VZEROUPPER
	RET
