package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outrigger-sidecar/outrigger/config/spell"
)

// rule reads one value into its place in the settings, or reports why it cannot.
type rule interface{ read(v value) }

type ruleFunc func(v value)

func (f ruleFunc) read(v value) { f(v) }

// parseFunc turns a scalar into a setting. Its error names cause and cure, and never repeats the text.
type parseFunc[T any] = func(text string) (T, error)

// keys is the rule for a mapping whose keys are fixed. A new setting or section is one more entry in one.
type keys map[string]rule

func (k keys) read(v value) { section{keys: k}.read(v) }

// section is keys with conditions on them as a whole.
type section struct {
	keys keys
	// required maps each key that must be given to an example of its value.
	required map[string]string
	// then runs last, for checks and defaults that span keys.
	then func(v value)
}

func (s section) read(v value) {
	if !v.isMapping() {
		return
	}
	names := slices.Sorted(maps.Keys(s.keys))
	var misspelled []string
	for _, e := range v.entries {
		r, known := s.keys[e.key]
		switch {
		case known && e.value.kind != omitted:
			r.read(v.enter(e))
		case known, v.path == "" && strings.HasPrefix(e.key, "x-"):
		default:
			near := spell.Nearest(e.key, names)
			misspelled = append(misspelled, near)
			v.failAt(e.origin, "", "unknown "+e.describe("key")+"; "+s.cure(e.key, near, names))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.required)) {
		switch {
		case v.has(key), slices.Contains(misspelled, key):
		case v.in.flags:
			v.in.report(origin{flag: "--" + key}, "", fmt.Sprintf("is missing; add it, as in --%s %s", key, s.required[key]))
		default:
			v.failf("%q is missing; add it, as in %[1]s: %s", key, s.required[key])
		}
	}
	if s.then != nil {
		s.then(v)
	}
}

// cure also finds a key that belongs one level down, the usual slip in indentation.
func (s section) cure(key, near string, names []string) string {
	if near == "" {
		for _, name := range names {
			if _, ok := keysOf(s.keys[name])[key]; ok {
				return fmt.Sprintf("it belongs under %q", name)
			}
		}
	}
	return suggest(key, names)
}

// keysOf returns the keys that a rule takes, if they are fixed.
func keysOf(r rule) keys {
	switch r := r.(type) {
	case keys:
		return r
	case section:
		return r.keys
	}
	return nil
}

// eachNamed reads a mapping whose keys are names that the user chose, such as the routes. kind is one of them, as in
// "a route". settings are its keys, so that one which has slipped out a level is not taken for a name.
func eachNamed(v value, kind string, settings keys, read func(name string, v value)) {
	if !v.isMapping() {
		return
	}
	for _, e := range v.entries {
		switch _, isSetting := settings[e.key]; {
		case !routeName.MatchString(e.key):
			v.failAt(e.origin, "", "not "+kind+"'s name; use up to 63 letters, digits and . _ -, starting with a letter or digit")
		case isSetting && e.value.kind == scalar:
			v.enter(e).failf("belongs inside %s; indent it under %[1]s's name", kind)
		default:
			read(e.key, v.enter(e))
		}
	}
}

// one is the rule for a single value that is no secret.
func one[T any](dst *T, parse parseFunc[T]) ruleFunc {
	return func(v value) {
		if err := assign(dst, v, parse); err != nil {
			v.failShowing(err)
		}
	}
}

// private is one for a value that errors must not repeat.
func private[T any](dst *T, parse parseFunc[T]) ruleFunc {
	return func(v value) {
		if err := assign(dst, v, parse); err != nil {
			v.failf("%v", err)
		}
	}
}

// assign leaves the default in place on failure, so that one mistake makes one problem.
func assign[T any](dst *T, v value, parse parseFunc[T]) error {
	text, ok := v.scalar()
	if !ok {
		return nil
	}
	parsed, err := parse(text)
	if err == nil {
		*dst = parsed
	}
	return err
}

// many is the rule for a list, whose items each follow one or private.
func many[T any](dst *[]T, item func(*T, parseFunc[T]) ruleFunc, parse parseFunc[T]) ruleFunc {
	return func(v value) {
		*dst = nil
		for _, element := range v.list() {
			var parsed T
			item(&parsed, parse)(element)
			*dst = append(*dst, parsed)
		}
	}
}

// nonEmpty guards a list that would mean something else if it were empty.
func nonEmpty(r rule) ruleFunc {
	return func(v value) {
		if v.kind == null || v.kind == list && len(v.items) == 0 {
			v.failf("the list is empty; add an item, or remove the key")
		}
		r.read(v)
	}
}

// localPath is the rule for the name of a file or directory.
func localPath(dst *string) ruleFunc {
	return func(v value) { one(dst, v.in.resolve)(v) }
}

func anyText[T ~string](text string) (T, error) { return T(text), nil }

func oneOf[T ~string](choices ...T) parseFunc[T] {
	return func(text string) (T, error) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
			names[i] = string(choice)
		}
		return "", errors.New("unknown value; " + suggest(text, names))
	}
}

// meaning is oneOf for words that stand for values of another type.
func meaning[T any](words map[string]T) parseFunc[T] {
	parse := oneOf(slices.Sorted(maps.Keys(words))...)
	return func(text string) (T, error) {
		word, err := parse(text)
		return words[word], err
	}
}

// oneOrMany is the rule for a list that may be written as its only item.
func oneOrMany(dst *[]string, parse parseFunc[string]) ruleFunc {
	return func(v value) {
		if v.kind != scalar {
			many(dst, one, parse)(v)
			return
		}
		*dst = make([]string, 1)
		one(&(*dst)[0], parse)(v)
	}
}
