package tfvalue

import (
	"math"
	"math/big"
	"reflect"

	"github.com/zclconf/go-cty/cty"
)

// HoldsRounded reports whether a value has a number that an old Terraform rounds.
func HoldsRounded(value cty.Value) (found bool) {
	_ = cty.Walk(value, func(_ cty.Path, part cty.Value) (bool, error) { // it fails only if this function does
		if part.Type() == cty.Number && part.IsKnown() && !part.IsNull() && isRounded(part.AsBigFloat()) {
			found = true
		}
		return !found, nil
	})
	return found
}

// HoldsRoundedFloat is like HoldsRounded for the floats in a value of Go's. Their JSON form has
// the rounded digits already.
func HoldsRoundedFloat(value any) bool {
	return anyPart(reflect.ValueOf(value), 0, func(part reflect.Value) bool {
		return part.CanFloat() && !math.IsNaN(part.Float()) && isRounded(new(big.Float).SetFloat64(part.Float()))
	})
}

// isRounded follows go-cty before 1.14.4. That stores a whole number beyond int64 as a float if one
// has exactly its value, and later writes only as many digits as tell that float from the next.
func isRounded(number *big.Float) bool {
	_, asInteger := number.Int64()
	float, asFloat := number.Float64()
	if !number.IsInt() || asInteger == big.Exact || asFloat != big.Exact {
		return false
	}
	return big.NewFloat(float).Text('f', -1) != number.Text('f', 0)
}
