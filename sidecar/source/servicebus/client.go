package servicebus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

// client is what we use of the SDK, for one entity.
type client interface {
	receiver() (receiver, error)
	// accept locks a session, or with no ID waits for any that has messages.
	accept(ctx context.Context, id string) (sessionReceiver, error)
	sender() (sender, error)
	// settings needs the right to manage the entity. A subscription's and a topic's are given as a queue's.
	settings(ctx context.Context) (*admin.QueueProperties, error)
	Close(ctx context.Context) error
}

type link interface {
	ReceiveMessages(context.Context, int, *sb.ReceiveMessagesOptions) ([]*sb.ReceivedMessage, error)
	CompleteMessage(context.Context, *sb.ReceivedMessage, *sb.CompleteMessageOptions) error
	Close(context.Context) error
}

type receiver interface {
	link
	PeekMessages(context.Context, int, *sb.PeekMessagesOptions) ([]*sb.ReceivedMessage, error)
	RenewMessageLock(context.Context, *sb.ReceivedMessage, *sb.RenewMessageLockOptions) error
	AbandonMessage(context.Context, *sb.ReceivedMessage, *sb.AbandonMessageOptions) error
}

type sessionReceiver interface {
	link
	LockedUntil() time.Time
	RenewSessionLock(context.Context, *sb.RenewSessionLockOptions) error
}

type sender interface {
	NewMessageBatch(context.Context, *sb.MessageBatchOptions) (*sb.MessageBatch, error)
	SendMessage(context.Context, *sb.Message, *sb.SendMessageOptions) error
}

type azure struct {
	*sb.Client
	entity *entity
	// identity is nil if the URL has a key.
	identity azcore.TokenCredential
}

func (e *entity) connectToAzure() (client, error) {
	options := &sb.ClientOptions{
		ApplicationID: "outrigger", CustomEndpoint: e.Param("endpoint"),
		// Enough to ride out throttling. Anything longer is Feed's to retry, and to show in status.
		RetryOptions: sb.RetryOptions{MaxRetries: 2, RetryDelay: 500 * time.Millisecond},
	}
	a := &azure{entity: e}
	var err error
	if e.User != "" {
		a.Client, err = sb.NewClientFromConnectionString(e.connectionString(), options)
	} else if a.identity, err = azidentity.NewDefaultAzureCredential(nil); err == nil {
		a.Client, err = sb.NewClient(e.namespace, a.identity, options)
	}
	return a, err
}

func (e *entity) connectionString() string {
	return fmt.Sprintf("Endpoint=sb://%s;SharedAccessKeyName=%s;SharedAccessKey=%s;UseDevelopmentEmulator=%t", e.namespace, e.User, e.Password, e.emulator)
}

func (a *azure) receiver() (receiver, error) {
	e, options := a.entity, &sb.ReceiverOptions{ReceiveMode: sb.ReceiveModePeekLock, SubQueue: a.entity.subqueue}
	if e.queue != "" {
		return a.NewReceiverForQueue(e.queue, options)
	}
	return a.NewReceiverForSubscription(e.topic, e.subscription, options)
}

func (a *azure) accept(ctx context.Context, id string) (sessionReceiver, error) {
	switch e := a.entity; {
	case e.queue != "" && id == "":
		return a.AcceptNextSessionForQueue(ctx, e.queue, nil)
	case e.queue != "":
		return a.AcceptSessionForQueue(ctx, e.queue, id, nil)
	case id == "":
		return a.AcceptNextSessionForSubscription(ctx, e.topic, e.subscription, nil)
	default:
		return a.AcceptSessionForSubscription(ctx, e.topic, e.subscription, id, nil)
	}
}

func (a *azure) sender() (sender, error) { return a.NewSender(a.entity.name(), nil) }

var errUnseen = errors.New("the entity's settings cannot be seen")

func (a *azure) settings(ctx context.Context) (*admin.QueueProperties, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	// Each of these calls answers nil, with no error, for an entity that is missing.
	switch e := a.entity; {
	case e.queue != "":
		if q, _ := manager.GetQueue(ctx, e.queue, nil); q != nil {
			return &q.QueueProperties, nil
		}
	case e.subscription != "":
		if s, _ := manager.GetSubscription(ctx, e.topic, e.subscription, nil); s != nil {
			return &admin.QueueProperties{
				MaxDeliveryCount: s.MaxDeliveryCount, DefaultMessageTimeToLive: s.DefaultMessageTimeToLive,
				DeadLetteringOnMessageExpiration: s.DeadLetteringOnMessageExpiration, AutoDeleteOnIdle: s.AutoDeleteOnIdle,
			}, nil
		}
	default:
		if t, _ := manager.GetTopic(ctx, e.topic, nil); t != nil {
			return &admin.QueueProperties{RequiresDuplicateDetection: t.RequiresDuplicateDetection}, nil
		}
	}
	return nil, errUnseen
}

func (a *azure) manager() (*admin.Client, error) {
	switch e := a.entity; {
	case e.emulator, e.Param("endpoint") != "": // these reach only the AMQP port
		return nil, errUnseen
	case a.identity != nil:
		return admin.NewClient(e.namespace, a.identity, nil)
	default:
		return admin.NewClientFromConnectionString(e.connectionString(), nil)
	}
}
