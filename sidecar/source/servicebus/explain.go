package servicebus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

func hasCode(err error, code sb.Code) bool {
	refusal, ok := errors.AsType[*sb.Error](err)
	return ok && refusal.Code == code
}

func hasCondition(err error, condition amqp.ErrCond) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Condition == condition
}

// tracking is the end of the service's errors. It differs each time, and each would be logged.
var tracking = regexp.MustCompile(`(?s)[\s,]*(Reference|TrackingId):.*`)

// explain adds the cure to the SDK's errors.
func (e *entity) explain(err error) error {
	if err == nil {
		return nil
	}
	said := strings.Join(strings.Fields(tracking.ReplaceAllString(err.Error(), "")), " ")
	switch {
	case hasCode(err, sb.CodeNotFound), hasCondition(err, amqp.ErrCondNotFound):
		return fmt.Errorf("%s does not exist; waiting for it to be made, or check the URL", e)
	case hasCode(err, sb.CodeUnauthorizedAccess):
		return errors.New("the login was refused; check the URL's policy and key, or give the identity the role " +
			"Azure Service Bus Data Receiver (to write, Data Sender)")
	case hasCondition(err, amqp.ErrCondNotAllowed):
		return fmt.Errorf("%s; the URL must say sessions=true if, and only if, the entity has sessions, and the entity must not forward", said)
	case hasCode(err, sb.CodeConnectionLost):
		return fmt.Errorf("%s; check the URL's namespace, and that port %d is open to it", said, securePort)
	case errors.Is(err, context.DeadlineExceeded):
		return wire.Explain(err)
	}
	return errors.New(said)
}
