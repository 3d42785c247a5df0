package kafka

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

const (
	contentTypeHeader = "content-type"
	// idHeader carries the ID of a message that we publish, as a record has none.
	idHeader = "outrigger-message-id"
	// tombstoneHeader tells a null value from an empty one.
	tombstoneHeader = "kafka-tombstone"
)

// decode copies all that it keeps, or one slow record would hold on to its whole fetch.
func decode(r *kgo.Record, topic topicID) message.Message {
	m := message.Message{
		Body: bytes.Clone(r.Value), Subject: r.Topic, Key: string(r.Key),
		Position: position(r, topic), Enqueued: message.Plausible(r.Timestamp),
	}
	for _, h := range r.Headers {
		m.Headers = append(m.Headers, message.Header{Name: strings.Clone(h.Key), Value: string(h.Value)})
	}
	if r.Value == nil {
		m.Headers = append(m.Headers, message.Header{Name: tombstoneHeader, Value: "true"})
	}
	m.ContentType, m.ID = m.Header(contentTypeHeader), m.Header(idHeader)
	return m
}

// position is the partition, the offset, and a hash that differs when a new topic or a new leader uses that offset again.
func position(r *kgo.Record, topic topicID) string {
	var buf [320]byte
	origin := binary.BigEndian.AppendUint32(append(buf[:0], topic[:]...), uint32(r.LeaderEpoch))
	origin = append(binary.BigEndian.AppendUint64(origin, uint64(r.Timestamp.UnixMilli())), r.Topic...)
	var hash [8]byte
	binary.BigEndian.PutUint64(hash[:], xxhash.Sum64(origin))
	text := append(strconv.AppendInt(buf[:0], int64(r.Partition), 10), '-')
	return string(hex.AppendEncode(append(strconv.AppendInt(text, r.Offset, 10), '.'), hash[:]))
}

func encode(m *message.Message) *kgo.Record {
	r := &kgo.Record{Value: m.Body}
	if m.Key != "" {
		r.Key = []byte(m.Key)
	}
	if len(m.Body) == 0 {
		if r.Value = []byte{}; m.Header(tombstoneHeader) == "true" {
			r.Value = nil
		}
	}
	for _, h := range m.Headers {
		if h.Name != tombstoneHeader {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Name, Value: []byte(h.Value)})
		}
	}
	setHeader(r, contentTypeHeader, m.ContentType)
	setHeader(r, idHeader, m.ID)
	return r
}

func setHeader(r *kgo.Record, name, value string) {
	if value == "" {
		return
	}
	for i := range r.Headers {
		if h := &r.Headers[i]; strings.EqualFold(h.Key, name) {
			h.Value = []byte(value)
			return
		}
	}
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
}
