package sqs

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

const (
	// systemPrefix begins the header of each system attribute, as in sqs-ApproximateReceiveCount.
	systemPrefix = "sqs-"
	// typesHeader lists the message attributes that are not plain strings, as in count=Number&photo=Binary.png.
	typesHeader = systemPrefix + "attribute-types"

	contentTypeAttribute = "content-type"
	// idAttribute carries the ID of a message that we publish, as SQS gives it a new one.
	idAttribute = "outrigger-message-id"
	// restAttribute carries, as a query string, the headers that cannot be attributes of their own.
	restAttribute = "outrigger-headers"
	maxAttributes = 10
)

func decode(in *types.Message, queue string) message.Message {
	m := message.Message{
		Body: []byte(aws.ToString(in.Body)), Subject: queue, Position: aws.ToString(in.MessageId),
		Key: in.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)],
	}
	if ms, err := strconv.ParseInt(in.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64); err == nil {
		m.Enqueued = message.Plausible(time.UnixMilli(ms))
	}
	add := func(name, value string) { m.Headers = append(m.Headers, message.Header{Name: name, Value: value}) }
	// These come first, so that a producer's attribute cannot pass for one of them.
	for _, name := range sortedNames(in.Attributes) {
		add(systemPrefix+name, in.Attributes[name])
	}
	kinds, rest := url.Values{}, url.Values{}
	for _, name := range sortedNames(in.MessageAttributes) {
		a := in.MessageAttributes[name]
		value := aws.ToString(a.StringValue) + string(a.BinaryValue)
		if name == restAttribute {
			if packed, err := url.ParseQuery(value); err == nil {
				rest = packed
				continue
			}
		}
		if add(name, value); aws.ToString(a.DataType) != "String" {
			kinds.Set(name, aws.ToString(a.DataType))
		}
	}
	// The rest comes last, since it has the later values of a repeated name.
	packedKinds, _ := url.ParseQuery(rest.Get(typesHeader)) // what cannot be read is a string
	maps.Copy(kinds, packedKinds)
	rest.Del(typesHeader)
	for _, name := range sortedNames(rest) {
		for _, value := range rest[name] {
			add(name, value)
		}
	}
	if len(kinds) > 0 {
		add(typesHeader, kinds.Encode())
	}
	m.ContentType, m.ID = m.Header(contentTypeAttribute), cmp.Or(m.Header(idAttribute), m.Position)
	return m
}

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws\.|amazon\.|` + restAttribute + `$)`)
	// systemHeader is what decode adds. It tells of an earlier queue, and is not sent on.
	systemHeader = regexp.MustCompile(`^(` + systemPrefix + `[A-Z][A-Za-z]+|` + typesHeader + `)$`)
)

// attributesOf gives the first headers that SQS can take an attribute each, and packs the others into one.
func attributesOf(m *message.Message) map[string]types.MessageAttributeValue {
	var headers []message.Header
	for _, h := range m.Headers {
		replaced := strings.EqualFold(h.Name, idAttribute) && m.ID != "" ||
			strings.EqualFold(h.Name, contentTypeAttribute) && m.ContentType != "" && m.ContentType != h.Value
		if !replaced && !systemHeader.MatchString(h.Name) {
			headers = append(headers, h)
		}
	}
	if m.ContentType != "" && m.Header(contentTypeAttribute) != m.ContentType {
		headers = append(headers, message.Header{Name: contentTypeAttribute, Value: m.ContentType})
	}
	if m.ID != "" {
		headers = append(headers, message.Header{Name: idAttribute, Value: m.ID})
	}

	kinds, _ := url.ParseQuery(m.Header(typesHeader)) // what cannot be read goes as a string
	attributes, rest := map[string]types.MessageAttributeValue{}, url.Values{}
	for i, h := range headers {
		_, repeated := attributes[h.Name]
		isLast := i == len(headers)-1 && len(rest) == 0
		full := len(attributes) == maxAttributes-1 && !isLast
		if full || repeated || rest.Has(h.Name) || h.Value == "" || len(h.Name) > 256 || !attributeName.MatchString(h.Name) || reservedName.MatchString(h.Name) {
			if rest.Add(h.Name, h.Value); kinds.Has(h.Name) {
				rest.Set(typesHeader, kinds.Encode())
			}
			continue
		}
		attributes[h.Name] = attribute(cmp.Or(kinds.Get(h.Name), "String"), h.Value)
	}
	if len(rest) > 0 {
		attributes[restAttribute] = attribute("String", rest.Encode())
	}
	return attributes
}

func attribute(kind, value string) types.MessageAttributeValue {
	switch {
	case strings.HasPrefix(kind, "Binary"):
	case !isText(value):
		kind = "Binary"
	default:
		return types.MessageAttributeValue{DataType: &kind, StringValue: &value}
	}
	return types.MessageAttributeValue{DataType: &kind, BinaryValue: []byte(value)}
}

// isText says whether SQS can carry s, which must be of the characters that XML allows.
func isText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
