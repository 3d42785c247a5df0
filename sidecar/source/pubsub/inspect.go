package pubsub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
)

const (
	deletedTopic = "_deleted-topic_"
	orphaned     = "the subscription's topic was deleted, so nothing new will come; make the subscription again on a live topic"
	// shortRetention is less than a weekend's outage needs.
	shortRetention = 3 * 24 * time.Hour
)

// refuse says why a subscription cannot be pulled from.
func refuse(sub *pb.Subscription) error {
	switch {
	case sub.GetDetached():
		return errors.New("the subscription is detached from its topic; make a new one")
	case sub.GetPushConfig().GetPushEndpoint() != "", sub.GetBigqueryConfig().GetTable() != "", sub.GetCloudStorageConfig().GetBucket() != "":
		return errors.New("the subscription pushes or exports its messages; change its delivery type to pull, or name another")
	}
	return nil
}

func (r *resource) Inspect(ctx context.Context) (warnings []string, err error) {
	c, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.disconnect()
	sub, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	if sub.GetName() == "" {
		return []string{"these credentials may not see the subscription, so neither its settings nor the right to read it were checked; " +
			"give them roles/pubsub.viewer"}, nil
	}
	if sub.GetTopic() == deletedTopic {
		warnings = append(warnings, orphaned)
	}
	if kept := sub.GetMessageRetentionDuration().AsDuration(); kept > 0 && kept < shortRetention {
		warnings = append(warnings, fmt.Sprintf("the subscription drops a message that is unacked after %v; raise its retention to 7 days", kept))
	}
	if idle := sub.GetExpirationPolicy().GetTtl().AsDuration(); idle > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the subscription and its messages are deleted after %.0f days without a reader; set its expiration period to never", idle.Hours()/24))
	}
	return slices.Concat(warnings, c.inspectDeadLettering(ctx, sub.GetDeadLetterPolicy())), refuse(sub)
}

func (c *client) inspectDeadLettering(ctx context.Context, policy *pb.DeadLetterPolicy) []string {
	topic := policy.GetDeadLetterTopic()
	if topic == "" {
		return nil
	}
	var warnings []string
	if attempts := policy.GetMaxDeliveryAttempts(); attempts < 100 {
		warnings = append(warnings, fmt.Sprintf("Pub/Sub moves a message to %s after %d deliveries, and each restart of Outrigger counts as one; "+
			"remove the dead-letter policy, or raise its attempts to 100", topic, attempts))
	}
	if readers, err := c.subscriptionsOf(ctx, topic); err == nil && len(readers) == 0 {
		warnings = append(warnings, fmt.Sprintf("the dead-letter topic %s has no subscription, so what goes there is lost; give it one", topic))
	}
	return warnings
}

func (c *client) subscriptionsOf(ctx context.Context, topic string) (names []string, err error) {
	request := &pb.ListTopicSubscriptionsRequest{Topic: topic}
	for {
		page, err := pb.NewPublisherClient(c.conn).ListTopicSubscriptions(routed(ctx, "topic", topic), request)
		if err != nil {
			return nil, explain(err, topic)
		}
		names = append(names, page.GetSubscriptions()...)
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return names, nil
		}
	}
}
