package erasure

import (
	"crypto/subtle"

	"github.com/klauspost/reedsolomon"
)

// mul multiplies in GF(2^8) modulo x^8+x^4+x^3+x^2+1, the field of the vector kernels.
func mul(a, b byte) (product byte) {
	for ; b != 0; b >>= 1 {
		product ^= a * (b & 1)
		a = a<<1 ^ 0x1d*(a>>7)
	}
	return product
}

// coefficient returns the weight of data block j in parity block p. They form a
// Cauchy matrix, of which every square part can be inverted, scaled so that
// parity 0 is the plain XOR. The format fixes them.
func coefficient(p, j int) byte {
	y := byte(128 + j)
	return mul(y, reedsolomon.Inv(byte(p)^y))
}

// addScaled adds c times in to the start of sum.
func addScaled(sum, in []byte, c byte) {
	switch c {
	case 0:
	case 1:
		subtle.XORBytes(sum, sum[:len(in)], in)
	default:
		reedsolomon.LowLevel{}.GalMulSliceXor(c, in, sum[:len(in)])
	}
}

// solve returns the weights with which the rows add up to target. The rows are
// independent, and as many as target is long.
func solve(rows [][]byte, target []byte) []byte {
	k := len(target)
	equations := make([][]byte, k) // each has k weights' factors, and then their sum
	for i := range equations {
		for _, row := range rows {
			equations[i] = append(equations[i], row[i])
		}
		equations[i] = append(equations[i], target[i])
	}
	for i := range k {
		for j := i + 1; equations[i][i] == 0; j++ {
			equations[i], equations[j] = equations[j], equations[i]
		}
		pivot, scale := equations[i], reedsolomon.Inv(equations[i][i])
		for j := range pivot {
			pivot[j] = mul(pivot[j], scale)
		}
		for j, other := range equations {
			if j != i {
				addScaled(other, pivot, other[i])
			}
		}
	}
	weights := make([]byte, k)
	for i := range weights {
		weights[i] = equations[i][k]
	}
	return weights
}
