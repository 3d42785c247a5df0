package sqs_test

import (
	"bytes"
	"encoding/json/v2"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokertest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/sourcetest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/sqs"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait
	m.Run()
}

// call is the part of a request that the tests look at.
type call struct {
	action                               string
	WaitTimeSeconds, MaxNumberOfMessages int
	Entries                              []struct {
		ID string `json:"Id"`
	}
}

// rig is a queue behind a proxy, which records calls and can answer them itself.
type rig struct {
	*testing.T
	q   *brokertest.Queue
	src source.Source

	mu    sync.Mutex
	calls []call
}

// newRig's intercept returns a status and a body, or 0 to pass the call on. Nth counts the calls of its action from 1.
func newRig(t *testing.T, kind brokertest.Kind, intercept func(c call, nth int) (int, string)) *rig {
	t.Parallel()
	r := &rig{T: t, q: brokertest.TestQueue(t, kind)}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.q.Server.Addr})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		c := call{action: strings.TrimPrefix(req.Header.Get("X-Amz-Target"), "AmazonSQS.")}
		_ = json.Unmarshal(body, &c) // the emulator judges it
		r.mu.Lock()
		r.calls = append(r.calls, c)
		r.mu.Unlock()
		if intercept != nil {
			if status, answer := intercept(c, len(r.made(c.action))); status != 0 {
				w.WriteHeader(status)
				_, _ = io.WriteString(w, answer)
				return
			}
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	var err error
	// No lease runs out during a test.
	r.src, err = sqs.New(sourcetest.With(r.q.URL(), "endpoint", server.URL, "visibility_timeout", "10m"))
	sourcetest.Must(t, err)
	return r
}

func (r *rig) made(action string) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return c.action != action })
}

func (r *rig) read(window int) *sourcetest.Reader {
	return sourcetest.Read(r, r.src, source.Options{Window: window})
}

func (r *rig) publish(msgs ...message.Message) error {
	publisher, err := r.src.(source.Sink).OpenPublisher(r.Context())
	sourcetest.Must(r, err)
	return publisher.Publish(r.Context(), msgs)
}

func (r *rig) expectLeft(want int) {
	r.Helper()
	if n, err := r.q.Unacked(r.Context()); n != want || err != nil {
		r.Errorf("%d messages are left (%v); want %d", n, err, want)
	}
}

// failEntries answers 200, with every entry failed.
func failEntries(c call, code string, senderFault bool) (int, string) {
	var failed []string
	for _, e := range c.Entries {
		failed = append(failed, fmt.Sprintf(`{"Id":%q,"Code":%q,"SenderFault":%v}`, e.ID, code, senderFault))
	}
	return http.StatusOK, `{"Successful":[],"Failed":[` + strings.Join(failed, ",") + `]}`
}

func TestCallsAreBatchedAndLongPolled(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	sourcetest.Must(t, r.publish(sourcetest.Numbered(0, 300)...))
	reader := r.read(64)
	for range 300 {
		reader.Consume(1)
		time.Sleep(time.Millisecond) // a handler that finishes one at a time
	}
	reader.ExpectNone(500 * time.Millisecond)
	reader.Finish()
	r.expectLeft(0)
	// Ten to a call would be 30 of each.
	for action, most := range map[string]int{"SendMessageBatch": 30, "ReceiveMessage": 60, "DeleteMessageBatch": 60, "ChangeMessageVisibilityBatch": 0} {
		if n := len(r.made(action)); n > most {
			t.Errorf("%d calls of %s", n, action)
		}
	}
	if slices.ContainsFunc(r.made("ReceiveMessage"), func(c call) bool { return c.WaitTimeSeconds != 20 }) {
		t.Error("a poll was short")
	}
}

func TestLargeMessagesAreNotFetchedFarAhead(t *testing.T) {
	const taken, ahead = 40, 16
	one := `,{"MessageId":"m","ReceiptHandle":"h","Body":"` + strings.Repeat("x", 1<<20) + `"}`
	r := newRig(t, brokertest.SQS, func(c call, _ int) (int, string) {
		if c.action != "ReceiveMessage" {
			return 0, ""
		}
		return http.StatusOK, `{"Messages":[` + strings.Repeat(one, c.MaxNumberOfMessages)[1:] + `]}`
	})
	session, err := r.src.Open(t.Context(), source.Options{Window: 1000, Warn: func(source.Warning) {}})
	sourcetest.Must(t, err)
	for range taken {
		_, err := session.Receive(t.Context(), 1)
		sourcetest.Must(t, err)
	}
	sourcetest.Must(t, session.Close(t.Context(), nil))
	asked := 0
	for _, c := range r.made("ReceiveMessage") {
		asked += c.MaxNumberOfMessages
	}
	if asked > taken+ahead {
		t.Errorf("%d messages of 1 MiB were asked for, to deliver %d", asked, taken)
	}
}

// The feed asks for no more while it holds its fill of bytes, and knows only of what it was given.
func TestMessagesPolledAheadAreRenewed(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	sourcetest.Must(t, r.publish(sourcetest.Numbered(0, 5)...))
	session, err := r.src.Open(t.Context(), source.Options{Window: 100, Warn: func(source.Warning) {}})
	sourcetest.Must(t, err)
	_, err = session.Receive(t.Context(), 2)
	sourcetest.Must(t, err)
	sourcetest.Must(t, session.Renew(t.Context(), nil))
	if renewals := r.made("ChangeMessageVisibilityBatch"); len(renewals) != 1 || len(renewals[0].Entries) != 3 {
		t.Errorf("got %+v; want one call, for the 3 that were not handed over", renewals)
	}
	sourcetest.Must(t, session.Close(t.Context(), nil))
}

func TestAnIdleQueueHasOnePoll(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	reader := r.read(512)
	reader.AwaitConnected()
	began := time.Now()
	if reader.ExpectNone(1500 * time.Millisecond); len(r.made("ReceiveMessage")) > 1+int(time.Since(began)/(20*time.Second)) {
		t.Errorf("%d polls", len(r.made("ReceiveMessage")))
	}
}

func TestEntriesThatSQSFailsAreSentAgain(t *testing.T) {
	r := newRig(t, brokertest.SQS, func(c call, nth int) (int, string) {
		if len(c.Entries) > 0 && nth <= 2 {
			return failEntries(c, "InternalError", false)
		}
		return 0, ""
	})
	sourcetest.Must(t, r.publish(sourcetest.Numbered(0, 10)...))
	reader := r.read(10)
	reader.AckAll(reader.Take(10)[:4])
	reader.Finish()
	r.expectLeft(6)
	r.read(6).Take(6) // Close handed them back
}

func TestAStaleHandleIsOnlyAWarning(t *testing.T) {
	r := newRig(t, brokertest.SQS, func(c call, nth int) (int, string) {
		if c.action == "DeleteMessageBatch" && nth == 1 {
			return failEntries(c, "ReceiptHandleIsInvalid", true)
		}
		return 0, ""
	})
	sourcetest.Must(t, r.publish(sourcetest.Numbered(0, 3)...))
	reader := r.read(1)
	reader.Consume(3)
	reader.Finish()
	if status := reader.Status(); status.Reconnects != 0 || !strings.Contains(status.Warning, "visibility_timeout") {
		t.Errorf("status %+v", status)
	}
	r.expectLeft(1)
}

func TestRefusalsGetTheCure(t *testing.T) {
	for code, want := range map[string]string{
		"AccessDenied": "sqs:ReceiveMessage", "KmsAccessDenied": "kms:Decrypt", "InvalidSignatureException": "clock",
	} {
		t.Run(code, func(t *testing.T) {
			r := newRig(t, brokertest.SQS, func(c call, _ int) (int, string) {
				if c.action == "ReceiveMessage" {
					return http.StatusBadRequest, `{"__type":"com.amazonaws.sqs#` + code + `","message":"x-amz-security-token:hunter2"}`
				}
				return 0, ""
			})
			if problem := r.read(10).AwaitProblem(want); strings.Contains(problem, "hunter2") {
				t.Error(problem)
			}
		})
	}
}

func TestAGroupKeepsItsOrderThroughAHandBack(t *testing.T) {
	r := newRig(t, brokertest.SQSFIFO, nil)
	const groups, n = 4, 80
	msgs := sourcetest.Numbered(0, n)
	for i := range msgs {
		msgs[i].Key, msgs[i].ID = "k"+strconv.Itoa(i%groups), "the same"
	}
	sourcetest.Must(t, r.publish(msgs...))
	src, err := sqs.New(r.q.URL()) // with a short lease, since a poll that is cut off can still take messages
	sourcetest.Must(t, err)
	first := sourcetest.Read(t, src, source.Options{})
	got := first.Consume(n / 2)
	first.Take(1)
	first.Finish()
	got = append(got, sourcetest.Read(t, src, source.Options{}).Consume(n/2)...)
	next := map[string]int{"k0": 0, "k1": 1, "k2": 2, "k3": 3}
	for _, d := range got {
		if m := d.Message; string(m.Body) != strconv.Itoa(next[m.Key]) {
			t.Fatalf("%s came out of turn in group %s", m.Body, m.Key)
		}
		next[d.Message.Key] += groups
	}
}

func TestAttributesSurviveBeingRepublished(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	attributes := map[string]types.MessageAttributeValue{
		"count": {DataType: new("Number"), StringValue: new("7")}, "photo": {DataType: new("Binary.png"), BinaryValue: []byte("text")},
	}
	for i := range 8 { // all ten are taken, so the ID has none of its own
		attributes["a"+strconv.Itoa(i)] = types.MessageAttributeValue{DataType: new("String"), StringValue: new("v")}
	}
	_, err := r.q.Server.SQS().SendMessage(t.Context(), &awssqs.SendMessageInput{QueueUrl: r.q.SQSURL(), MessageBody: new("x"), MessageAttributes: attributes})
	sourcetest.Must(t, err)
	reader := r.read(10)
	first := reader.Consume(1)[0].Message
	if first.Header("sqs-ApproximateReceiveCount") != "1" || first.Header("sqs-SentTimestamp") != strconv.FormatInt(first.Enqueued.UnixMilli(), 10) {
		t.Errorf("headers %q", first.Headers)
	}
	first.Headers = append(first.Headers, []message.Header{{Name: "a b", Value: "\xff"}, {Name: "a0", Value: ""}, {Name: "AWS.x", Value: "1"}}...)
	sourcetest.Must(t, r.publish(first))
	again := reader.Consume(1)[0].Message
	for _, h := range first.Headers {
		if !slices.Contains(again.Headers, h) && h.Name != "sqs-SentTimestamp" && h.Name != "sqs-ApproximateFirstReceiveTimestamp" {
			t.Errorf("header %q is not in %q", h, again.Headers)
		}
	}
	if again.ID != first.ID || again.Position == first.Position {
		t.Errorf("%+v became %+v", first, again)
	}
}

func TestARepeatedHeaderKeepsItsFirstValueFirst(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	sourcetest.Must(t, r.publish(message.Message{Body: []byte("x"), Headers: []message.Header{{Name: "tenant", Value: "first"}, {Name: "tenant", Value: "second"}}}))
	if m := r.read(1).Consume(1)[0].Message; m.Header("tenant") != "first" {
		t.Errorf("headers %q", m.Headers)
	}
}

func TestWhatSQSCannotCarryIsRefusedWhole(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	for body, want := range map[string]string{"": "empty", "\x00": "not text", "\xff": "not text", strings.Repeat("x", 1<<20+1): "MaximumMessageSize"} {
		if err := r.publish(message.Message{Body: []byte("fine")}, message.Message{Body: []byte(body)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	r.expectLeft(0)
}

func TestInspectNamesRiskySettings(t *testing.T) {
	r := newRig(t, brokertest.SQS, nil)
	if warnings, err := r.src.(source.Inspector).Inspect(t.Context()); len(warnings) > 0 || err != nil {
		t.Errorf("on a plain queue, Inspect = %q, %v", warnings, err)
	}
	dead := "arn:aws:sqs:us-east-1:000000000000:" + brokertest.TestQueue(t, brokertest.SQS).Name
	_, err := r.q.Server.SQS().SetQueueAttributes(t.Context(), &awssqs.SetQueueAttributesInput{QueueUrl: r.q.SQSURL(), Attributes: map[string]string{
		"MessageRetentionPeriod": "60", "RedrivePolicy": `{"deadLetterTargetArn":"` + dead + `","maxReceiveCount":"3"}`,
	}})
	sourcetest.Must(t, err)
	warnings, err := r.src.(source.Inspector).Inspect(t.Context())
	if err != nil || len(warnings) != 2 || !strings.Contains(warnings[0], "maxReceiveCount of 3") || !strings.Contains(warnings[1], "after 1m0s") {
		t.Errorf("Inspect = %q, %v", warnings, err)
	}
}

func TestAQueuesOwnURLNeedsNoLookUp(t *testing.T) {
	r := newRig(t, brokertest.SQSFIFO, nil)
	sourcetest.Must(t, r.publish(sourcetest.Numbered(0, 1)...))
	src, err := sqs.New("sqs://sqs.us-east-1.amazonaws.com/000000000000/" + r.q.SQSName() + "?endpoint=http://" + r.q.Server.Addr)
	sourcetest.Must(t, err)
	sourcetest.ExpectNumbers(t, sourcetest.Read(t, src, source.Options{}).Take(1), 0, 1)
	if !src.(source.Keyed).OrdersByKey() {
		t.Error("a FIFO queue claims no order")
	}
}

func TestBadURLsGetTheCure(t *testing.T) {
	for from, want := range map[string]string{
		"sqs://AKIA:hunter2@orders":                                         "holds no credentials",
		"sqs://sqs.eu-west-1.amazonaws.com/orders":                          "the queue's own",
		"sqs://sqs.eu-west-1.amazonaws.com/123456789012/q?region=us-east-1": "remove region=",
		"sqs://localhost:4566/000000000000/orders":                          "endpoint=",
		"sqs://orders?endpoint=localhost:4566":                              "http://",
		"sqs://orders?visibility_timeout=30":                                "such as 20s",
		"sqs://orders?regoin=eu-west-1":                                     `did you mean "region"`,
	} {
		if _, err := sqs.New(from); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("New(%q) = %v; want %q and no password", from, err, want)
		}
	}
}
