package brokertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/sqs"
)

// SQSLease is the visibility_timeout in an SQS queue's URL.
const SQSLease = 4 * time.Second

const sqsRegion = "us-east-1"

// sqsEnv keeps the SDK, here and in each child, from any real account and from the metadata service.
var sqsEnv = map[string]string{
	"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
	"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
}

// sqsDriver runs the emulator fauxqs.
type sqsDriver struct{ api *awssqs.Client }

func (d *sqsDriver) configure(s *instance, _ Options) ([]command, error) {
	program, err := exec.LookPath("fauxqs")
	if err != nil {
		return nil, fmt.Errorf("fauxqs is %w: run `npm install --global fauxqs`", ErrNotInstalled)
	}
	program, err = filepath.EvalSymlinks(program)
	for name, value := range sqsEnv {
		err = errors.Join(err, os.Setenv(name, value))
	}
	d.api = awssqs.New(awssqs.Options{
		Region: sqsRegion, BaseEndpoint: new("http://" + s.Addr), Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
	// Its own command listens on every interface.
	script := fmt.Sprintf(`const {buildApp} = await import(%q); await buildApp({logger: false}).listen({host: "127.0.0.1", port: %s})`,
		filepath.Join(filepath.Dir(program), "app.js"), portOf(s.Addr))
	return []command{{args: []string{"node", "--input-type=module", "--eval", script}}}, err
}

func (d *sqsDriver) ping(ctx context.Context, _ *instance) error {
	_, err := d.api.ListQueues(ctx, nil)
	return err
}

// SQS returns a client of an SQS server.
func (s *instance) SQS() *awssqs.Client { return s.driver.(*sqsDriver).api }

// SQSName is an SQS queue's whole name.
func (q *Queue) SQSName() string {
	if q.Server.Kind == SQSFIFO {
		return q.Name + ".fifo"
	}
	return q.Name
}

// SQSURL names an SQS queue in calls to its server. Nothing connects to it.
func (q *Queue) SQSURL() *string {
	return new("http://" + q.Server.Addr + "/000000000000/" + q.SQSName())
}

func (*sqsDriver) url(q *Queue) string {
	params := url.Values{"endpoint": {"http://" + q.Server.Addr}, "region": {sqsRegion}, "visibility_timeout": {SQSLease.String()}}
	return "sqs://" + q.SQSName() + "?" + params.Encode()
}

func (d *sqsDriver) create(ctx context.Context, q *Queue) error {
	in := &awssqs.CreateQueueInput{QueueName: new(q.SQSName())}
	if q.Server.Kind == SQSFIFO {
		in.Attributes = map[string]string{"FifoQueue": "true"}
	}
	_, err := d.api.CreateQueue(ctx, in)
	return err
}

func (d *sqsDriver) remove(ctx context.Context, q *Queue) error {
	_, err := d.api.DeleteQueue(ctx, &awssqs.DeleteQueueInput{QueueUrl: q.SQSURL()})
	return err
}

func (*sqsDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	return publishThrough(ctx, sqs.New, q.URL(), msgs)
}

func (d *sqsDriver) unacked(ctx context.Context, q *Queue) (int, error) {
	out, err := d.api.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{
		QueueUrl: q.SQSURL(), AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return 0, err
	}
	visible, visibleErr := strconv.Atoi(out.Attributes["ApproximateNumberOfMessages"])
	hidden, hiddenErr := strconv.Atoi(out.Attributes["ApproximateNumberOfMessagesNotVisible"])
	return visible + hidden, errors.Join(visibleErr, hiddenErr)
}
