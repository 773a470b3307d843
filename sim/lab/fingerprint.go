package lab

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// fingerprint encodes all that can be reached from a value, unexported fields
// included, so that two values with one encoding behave alike. It leaves out
// fields that are tagged `lab:"-"`, and cannot see what a function has captured.
func fingerprint[T any](value T) string {
	f := fingerprinter{}
	return string(f.append(nil, reflect.ValueOf(&value).Elem()))
}

// fingerprinter numbers the pointers and maps that it has met, so that sharing is
// part of the encoding and cycles end.
type fingerprinter map[reference]int

type reference struct {
	address uintptr
	typ     reflect.Type
}

func (f fingerprinter) append(b []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		return append(b, 1)
	case kind == reflect.Bool:
		return append(b, 0)
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(b, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(b, math.Float64bits(v.Float()))
	case kind == reflect.String:
		return appendString(b, v.String())
	case kind == reflect.Slice, kind == reflect.Array:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		for i := range v.Len() {
			b = f.append(b, v.Index(i))
		}
		return b
	case kind == reflect.Struct:
		for i, t := 0, v.Type(); i < t.NumField(); i++ {
			if t.Field(i).Tag.Get("lab") != "-" {
				b = f.append(b, v.Field(i))
			}
		}
		return b
	case kind == reflect.Interface && v.IsNil():
		return append(b, 0)
	case kind == reflect.Interface:
		t := v.Elem().Type()
		return f.append(appendString(b, t.PkgPath()+t.String()), v.Elem())
	case kind == reflect.Func:
		return binary.AppendUvarint(b, uint64(v.Pointer()))
	case kind == reflect.Pointer, kind == reflect.Map:
		return f.appendShared(b, v)
	}
	panic(fmt.Sprintf("lab: a search cannot compare a %v; tag the field `lab:\"-\"` if it does not matter", v.Type()))
}

func (f fingerprinter) appendShared(b []byte, v reflect.Value) []byte {
	if v.IsNil() || v.Kind() == reflect.Map && v.Len() == 0 {
		return append(b, 0)
	}
	ref := reference{v.Pointer(), v.Type()}
	if number, met := f[ref]; met {
		return binary.AppendUvarint(b, uint64(number))
	}
	f[ref] = len(f) + 2
	b = append(b, 1)
	if v.Kind() == reflect.Pointer {
		return f.append(b, v.Elem())
	}
	type entry struct {
		order      []byte
		key, value reflect.Value
	}
	var entries []entry
	for key, value := range v.Seq2() {
		entries = append(entries, entry{fingerprinter{}.append(nil, key), key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.order, b.order) })
	b = binary.AppendUvarint(b, uint64(len(entries)))
	for _, e := range entries {
		b = f.append(f.append(b, e.key), e.value)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
