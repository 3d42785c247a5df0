package deadletter

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
)

// patch is a JSON Patch, with what it takes to tell whether it reads values as well as writing them.
type patch struct {
	operations jsonpatch.Patch
	steps      []step
}

type step struct {
	kind       string
	path, from []string
}

const (
	maxSteps     = 100
	patchExample = `[{"op": "replace", "path": "/currency", "value": "EUR"}]`
)

func parsePatch(text string) (*patch, error) {
	operations, err := jsonpatch.DecodePatch([]byte(text))
	switch at, broken := redact.BreaksAt([]byte(text)); {
	case broken:
		return nil, notJSON("the patch", []byte(text), at)
	case !strings.HasPrefix(strings.TrimSpace(text), "["):
		return nil, problem.Invalid.Errorf("a JSON Patch is a list of steps; write it as in %s", patchExample)
	case err != nil:
		return nil, problem.Invalid.Errorf("the patch is not a JSON Patch (%s); write it as in %s", err, patchExample)
	case len(operations) == 0 || len(operations) > maxSteps:
		return nil, problem.Invalid.Errorf("a patch has from 1 to %d steps, as in %s", maxSteps, patchExample)
	}
	p := &patch{operations: operations}
	for i, op := range operations {
		s := step{kind: op.Kind()}
		path, _ := op.Path()
		from := ""
		if s.kind == "move" || s.kind == "copy" {
			from, _ = op.From()
		}
		for _, pointer := range []string{path, from} {
			if pointer != "" && pointer[0] != '/' {
				return nil, problem.Invalid.Errorf("step %d of the patch has the path %q; write it with slashes, as in /order/currency", i+1, pointer)
			}
		}
		s.path, s.from = keysOf(path), keysOf(from)
		p.steps = append(p.steps, s)
	}
	return p, nil
}

var (
	unescapeKey = strings.NewReplacer("~1", "/", "~0", "~")
	escapeKey   = strings.NewReplacer("/", "~1", "~", "~0")
)

func keysOf(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		keys[i] = unescapeKey.Replace(key)
		// The library reads 00 and +0 as the index 0.
		if n, err := strconv.Atoi(key); err == nil {
			keys[i] = strconv.Itoa(n)
		}
	}
	return keys
}

// reads says how the patch could tell its author something that the policy masks, or returns "".
func (p *patch) reads(policy *redact.Policy) string {
	for _, s := range p.steps {
		exposes := s.kind == "move" && !policy.Safe(s.from) && (policy.Safe(s.path) || policy.LeadsToSafe(s.path))
		switch {
		case s.kind == "test", s.kind == "copy":
			return "has a " + s.kind + " step"
		case exposes, s.kind != "replace" && (shifts(policy, s.path) || shifts(policy, s.from)):
			return "moves a masked value to a safe field"
		case slices.ContainsFunc(slices.Concat(s.path, s.from), func(key string) bool { return !isIndex(key) && redact.IsData(key) }):
			return "names a masked key"
		}
	}
	return ""
}

// shifts says whether adding or removing an item could slide a masked one into a place that is safe.
func shifts(policy *redact.Policy, path []string) bool {
	last := len(path) - 1
	return last >= 0 && isIndex(path[last]) && policy.LeadsToSafe(path[:last]) && !policy.Safe(path[:last])
}

// isIndex leaves out long numbers, which are more likely the keys of a map by account or card.
func isIndex(key string) bool {
	const longest = 4
	return key != "" && len(key) <= longest && strings.Trim(key, "0123456789") == ""
}

// writes says whether a path is one that the patch sets, or inside one.
func (p *patch) writes(path []string) bool {
	return p != nil && slices.ContainsFunc(p.steps, func(s step) bool {
		return s.kind != "test" && s.kind != "remove" && len(path) >= len(s.path) && slices.Equal(path[:len(s.path)], s.path)
	})
}

// apply returns errSkip if a test step fails, which is how a patch says "only where". Its errors quote no values.
func (p *patch) apply(body []byte, maxSize int64) ([]byte, error) {
	if !isJSON(body) {
		return nil, problem.Invalid.Errorf("its body is not a JSON object or array, so it cannot be patched; repair it from a file")
	}
	// The library takes about nine times the body, and more for each of many small values.
	const mostBytes, mostValues = 16 << 20, 1_000_000
	if len(body) > mostBytes || bytes.Count(body, []byte(",")) > mostValues {
		return nil, problem.TooLarge.Errorf("its body has more than %d MiB or a million values, which is too large to patch; repair it from a file", mostBytes>>20)
	}
	body = []byte(field.JSON(body))
	if patched, fits := applySteps(p.operations, body, maxSize); fits {
		return patched, nil
	}
	failed := 0
	for ; failed < len(p.steps)-1; failed++ {
		var fits bool
		if body, fits = applySteps(p.operations[failed:failed+1], body, maxSize); !fits || int64(len(body)) > maxSize {
			break
		}
	}
	if p.steps[failed].kind == "test" {
		return nil, errSkip
	}
	path, _ := p.operations[failed].Path()
	return nil, problem.Invalid.Errorf("step %d of the patch (%s %s) does not fit its body; see the body's shape with dlq show", failed+1, p.steps[failed].kind, path)
}

func applySteps(steps jsonpatch.Patch, body []byte, maxSize int64) (patched []byte, fits bool) {
	// The library panics where a step meets a null in place of an object or array.
	defer func() { _ = recover() }()
	patched, err := steps.ApplyWithOptions(body, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxSize})
	return patched, err == nil && field.JSON(patched) != ""
}
