//go:build !opcheck

package opstate

const checked = false
