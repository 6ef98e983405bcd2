package storetest

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// diff describes the first difference between two values, starting with the path
// to it, or returns "". Times are compared as instants, and nil equals empty.
func diff[T any](got, want T) string { return diffValues(reflect.ValueOf(got), reflect.ValueOf(want)) }

func diffValues(got, want reflect.Value) string {
	var equal bool
	switch kind := want.Kind(); {
	case isTime(want):
		equal = asTime(got).Equal(asTime(want))
	case isBytes(want):
		equal = bytes.Equal(got.Bytes(), want.Bytes())
	case kind == reflect.Pointer && !got.IsNil() && !want.IsNil():
		return diffValues(got.Elem(), want.Elem())
	case kind == reflect.Struct:
		for i := range want.NumField() {
			if d := diffValues(got.Field(i), want.Field(i)); d != "" {
				return "." + want.Type().Field(i).Name + d
			}
		}
		return ""
	case kind == reflect.Slice:
		if got.Len() != want.Len() {
			return fmt.Sprintf(" has %d entries, want %d\n\t\tgot  %s\n\t\twant %s", got.Len(), want.Len(), showValue(got), showValue(want))
		}
		for i := range want.Len() {
			if d := diffValues(got.Index(i), want.Index(i)); d != "" {
				return fmt.Sprintf("[%d]%s", i, d)
			}
		}
		return ""
	default:
		equal = got.Equal(want)
	}
	if equal {
		return ""
	}
	return fmt.Sprintf(" is %s, want %s", showValue(got), showValue(want))
}

// show prints a value briefly: no zero fields, and only the start of what is long.
func show(v any) string { return showValue(reflect.ValueOf(v)) }

func showValue(v reflect.Value) string {
	const mostEntries = 6
	var parts []string
	switch kind := v.Kind(); {
	case isTime(v):
		return showTime(asTime(v))
	case isBytes(v):
		return showText(string(v.Bytes()))
	case kind == reflect.String:
		return showText(v.String())
	case kind == reflect.Pointer && !v.IsNil():
		return showValue(v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if f := v.Field(i); !f.IsZero() && f.Kind() != reflect.Func {
				parts = append(parts, v.Type().Field(i).Name+":"+showValue(f))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case kind == reflect.Slice:
		for i := range min(v.Len(), mostEntries) {
			parts = append(parts, showValue(v.Index(i)))
		}
		if v.Len() > mostEntries {
			parts = append(parts, fmt.Sprintf("and %d more", v.Len()-mostEntries))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return fmt.Sprint(v)
}

func showText(s string) string {
	const most = 40
	if len(s) > most {
		return fmt.Sprintf("%q...(%d bytes)", s[:most], len(s))
	}
	return fmt.Sprintf("%q", s)
}

func showTime(t time.Time) string {
	switch since := t.Sub(start); {
	case t.IsZero():
		return "the zero time"
	case since.Abs() > 1000*time.Hour:
		return t.Format(time.RFC3339Nano)
	case since < 0:
		return "T" + since.String()
	default:
		return "T+" + since.String()
	}
}

func isTime(v reflect.Value) bool { return v.Type() == reflect.TypeFor[time.Time]() }

func asTime(v reflect.Value) time.Time {
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}
