//go:build !purego

#include "textflag.h"

// func minMax32(least, most, values unsafe.Pointer, n int)
TEXT ·minMax32(SB), NOSPLIT, $0-32
	MOVQ    values+16(FP), SI
	MOVQ    n+24(FP), CX
	VMOVDQU (SI), Y0
	VMOVDQA Y0, Y1

loop:
	VPMINSD (SI), Y0, Y0
	VPMAXSD (SI), Y1, Y1
	ADDQ    $32, SI
	SUBQ    $8, CX
	JNZ     loop

	MOVQ    least+0(FP), AX
	MOVQ    most+8(FP), BX
	VMOVDQU Y0, (AX)
	VMOVDQU Y1, (BX)
	VZEROUPPER
	RET

// AVX2 has no minimum or maximum of 64-bit integers. WIDEN takes x into the bounds low and high.
#define WIDEN(x, low, high) \
	VPCMPGTQ  x, low, Y6       \
	VPCMPGTQ  high, x, Y7      \
	VBLENDVPD Y6, x, low, low  \
	VBLENDVPD Y7, x, high, high

// func minMax64(least, most, values unsafe.Pointer, n int)
TEXT ·minMax64(SB), NOSPLIT, $0-32
	MOVQ    values+16(FP), SI
	MOVQ    n+24(FP), CX
	VMOVDQU (SI), Y0
	VMOVDQA Y0, Y1
	VMOVDQA Y0, Y2
	VMOVDQA Y0, Y3

loop:
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	WIDEN(Y4, Y0, Y1)
	WIDEN(Y5, Y2, Y3)
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNZ     loop

	MOVQ    least+0(FP), AX
	MOVQ    most+8(FP), BX
	VMOVDQU Y0, (AX)
	VMOVDQU Y2, 32(AX)
	VMOVDQU Y1, (BX)
	VMOVDQU Y3, 32(BX)
	VZEROUPPER
	RET

// func subtract32(dst, values unsafe.Pointer, n int, less int64)
TEXT ·subtract32(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), CX
	VMOVQ        less+24(FP), X1
	VPBROADCASTD X1, Y1

loop:
	VMOVDQU 4(SI), Y0
	VPSUBD  (SI), Y0, Y0
	VPSUBD  Y1, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	SUBQ    $8, CX
	JNZ     loop
	VZEROUPPER
	RET

// func subtract64(dst, values unsafe.Pointer, n int, less int64)
TEXT ·subtract64(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), CX
	VPBROADCASTQ less+24(FP), Y1

loop:
	VMOVDQU 8(SI), Y0
	VPSUBQ  (SI), Y0, Y0
	VPSUBQ  Y1, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	SUBQ    $4, CX
	JNZ     loop
	VZEROUPPER
	RET

// Both running sums add within each half of a register, then the low half's total to the high half, and then
// Y1, which holds the sum so far in every lane.

// func runningSum32(values unsafe.Pointer, n int, last, more int64)
TEXT ·runningSum32(SB), NOSPLIT, $0-32
	MOVQ         values+0(FP), SI
	MOVQ         n+8(FP), CX
	VMOVQ        last+16(FP), X1
	VMOVQ        more+24(FP), X2
	VPBROADCASTD X1, Y1
	VPBROADCASTD X2, Y2
	VPCMPEQD     Y5, Y5, Y5 // as indexes, all ones pick the last lane

loop:
	VPADDD     (SI), Y2, Y0
	VPSLLDQ    $4, Y0, Y3
	VPADDD     Y3, Y0, Y0
	VPSLLDQ    $8, Y0, Y3
	VPADDD     Y3, Y0, Y0
	VPSHUFD    $0xff, Y0, Y3
	VPERM2I128 $0x08, Y3, Y3, Y3
	VPADDD     Y3, Y0, Y0
	VPERMD     Y0, Y5, Y4
	VPADDD     Y1, Y0, Y0
	VPADDD     Y4, Y1, Y1
	VMOVDQU    Y0, (SI)
	ADDQ       $32, SI
	SUBQ       $8, CX
	JNZ        loop
	VZEROUPPER
	RET

// func runningSum64(values unsafe.Pointer, n int, last, more int64)
TEXT ·runningSum64(SB), NOSPLIT, $0-32
	MOVQ         values+0(FP), SI
	MOVQ         n+8(FP), CX
	VPBROADCASTQ last+16(FP), Y1
	VPBROADCASTQ more+24(FP), Y2
	VPXOR        Y5, Y5, Y5

loop:
	VPADDQ   (SI), Y2, Y0
	VPSLLDQ  $8, Y0, Y3
	VPADDQ   Y3, Y0, Y0
	VPERMQ   $0x55, Y0, Y3
	VPBLENDD $0x0f, Y5, Y3, Y3
	VPADDQ   Y3, Y0, Y0
	VPERMQ   $0xff, Y0, Y4
	VPADDQ   Y1, Y0, Y0
	VPADDQ   Y4, Y1, Y1
	VMOVDQU  Y0, (SI)
	ADDQ     $32, SI
	SUBQ     $4, CX
	JNZ      loop
	VZEROUPPER
	RET
