package outputs

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
)

const (
	hasFraction = "it has a fraction"
	outOfRange  = "it is out of range"
	losesDigits = "digits would be lost; use json.Number or big.Rat"
)

// terraformPrecision is the number of bits in Terraform's own numbers.
const terraformPrecision = 512

func decodeNumber(it item, dst reflect.Value) error {
	if why := setNumber(string(it.data), dst); why != "" {
		return it.mismatch(dst.Type().String(), why)
	}
	return nil
}

// setNumber says why a JSON number does not fit, or gives "".
func setNumber(text string, dst reflect.Value) string {
	if dst.Type() == reflect.TypeFor[json.Number]() {
		dst.SetString(text)
		return ""
	}
	exact, ok := parseExact(text)
	if !ok {
		return fmt.Sprintf("it passes the limit of %d digits; use json.Number", maxDigits)
	}
	switch target := dst.Addr().Interface().(type) {
	case *big.Rat:
		target.Set(exact)
		return ""
	case *big.Float:
		// Enough bits to print the same digits again.
		target.SetPrec(uint(max(terraformPrecision, exact.Num().BitLen()+64))).SetRat(exact)
		return ""
	}
	if dst.CanFloat() {
		return setFloat(text, exact, dst)
	}
	switch whole := exact.Num(); {
	case !exact.IsInt():
		return hasFraction
	case dst.Type() == reflect.TypeFor[big.Int]():
		dst.Set(reflect.ValueOf(whole).Elem())
	case dst.CanInt() && whole.IsInt64() && !dst.OverflowInt(whole.Int64()):
		dst.SetInt(whole.Int64())
	case dst.CanUint() && whole.IsUint64() && !dst.OverflowUint(whole.Uint64()):
		dst.SetUint(whole.Uint64())
	default:
		return outOfRange
	}
	return ""
}

// parseExact refuses numbers such as 1e999999999, which are short to write and
// take minutes to build.
func parseExact(text string) (*big.Rat, bool) {
	mantissa, exponent, found := strings.Cut(strings.ToLower(text), "e")
	var scale int64
	if found {
		var err error
		if scale, err = strconv.ParseInt(exponent, 10, 32); err != nil {
			return nil, false
		}
	}
	if int64(len(mantissa))+max(scale, -scale) > maxDigits {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// setFloat accepts a number that the float holds exactly, or prints as: 0.1
// loses no digits, although no float equals it.
func setFloat(text string, exact *big.Rat, dst reflect.Value) string {
	bits := dst.Type().Bits()
	nearest, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return outOfRange
	}
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(nearest, 'e', -1, bits))
	if printed.Cmp(exact) != 0 && new(big.Rat).SetFloat64(nearest).Cmp(exact) != 0 {
		return losesDigits
	}
	dst.SetFloat(nearest)
	return ""
}
