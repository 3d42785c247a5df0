package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// client is a queue that has been found.
type client struct {
	*queue
	api        *sqs.Client
	url        *string
	attributes map[string]string
}

func (q *queue) connect(ctx context.Context) (*client, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(q.region), config.WithSharedConfigProfile(q.profile), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = 2 * maxCalls })))
	if err != nil {
		return nil, fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set; add region= to the URL, or set AWS_REGION")
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, profile= or a role: %w", err)
	}
	c := &client{queue: q, url: new("https://" + q.location), api: sqs.NewFromConfig(cfg, func(o *sqs.Options) {
		// The SDK's own pauses could outlast a lease.
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.NewStandard(), 500*time.Millisecond)
		if q.endpoint != "" {
			o.BaseEndpoint = &q.endpoint
		}
	})}
	if q.host == "" {
		found, err := c.api.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
		if err != nil {
			return nil, q.explain(err)
		}
		c.url = found.QueueUrl
	}
	described, err := c.api.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: c.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return nil, q.explain(err)
	}
	c.attributes = described.Attributes
	return c, nil
}

// explain adds the cure, and drops the request's ID, so that one trouble reads the same each time.
func (q *queue) explain(err error) error {
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !refused {
		if cause, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("cannot reach SQS: %w; check the URL's region= and endpoint=", cause.Err)
		}
		return err
	}
	code, call := refusal.ErrorCode(), "the call"
	if op, ok := errors.AsType[*smithy.OperationError](err); ok {
		call = strings.TrimSuffix(op.Operation(), "Batch")
	}
	_, missing := errors.AsType[*types.QueueDoesNotExist](err)
	switch {
	case missing, strings.HasSuffix(code, "NonExistentQueue"):
		return fmt.Errorf("queue %q does not exist, or these credentials may not see it; make it, or check the URL and its region", q.name)
	case strings.HasPrefix(strings.ToLower(code), "kms"):
		return fmt.Errorf("SQS could not use the queue's key (%s); enable it, and allow kms:Decrypt on it, or kms:GenerateDataKey to publish", code)
	case strings.HasPrefix(code, "AccessDenied"):
		return fmt.Errorf("SQS denied access to queue %q; allow these credentials sqs:%s on it", q.name, call)
	case slices.Contains(badCredentials, code):
		// The message of some of these quotes the session token.
		return fmt.Errorf("AWS refused the credentials (%s); check them, and this machine's clock", code)
	}
	return fmt.Errorf("SQS refused %s: %s: %s", call, code, cmp.Or(refusal.ErrorMessage(), "no reason given"))
}

var badCredentials = []string{
	"InvalidClientTokenId", "UnrecognizedClientException", "SignatureDoesNotMatch", "InvalidSignatureException", "IncompleteSignature",
	"ExpiredToken", "ExpiredTokenException", "InvalidSecurity", "RequestExpired",
}
