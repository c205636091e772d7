package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka/internal/registry"
	"github.com/tarnlake/tarn/table/format"
)

// addMessage adds a record to the batch, as JSON if the registry has a schema for it. It fails only if the record is not at fault.
func (c *consumer) addMessage(ctx context.Context, r *kgo.Record) error {
	c.batch.messages = append(c.batch.messages, format.Message{Key: r.Key, Value: r.Value, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp})
	if c.registry == nil {
		return nil
	}
	m := &c.batch.messages[len(c.batch.messages)-1]
	if registry.IsFramed(r.Value) {
		value, err := c.decode(ctx, r.Value)
		if err != nil {
			return err
		}
		m.Value, m.Schema, m.Original, m.Err = value.json, value.schema, r.Value, value.bad
	}
	if registry.IsFramed(r.Key) && (r.Value == nil || c.options.Columns.Key != "") {
		key, err := c.decode(ctx, r.Key)
		if err != nil {
			return err
		} else if key.bad == nil { // if not, it may be plain bytes that start with a zero
			m.Key, m.KeySchema, m.OriginalKey = key.json, key.schema, r.Key
		}
	}
	return nil
}

// decoded is a key or a value as JSON, or why it cannot be.
type decoded struct {
	json   []byte
	schema string
	bad    error
}

// decode waits for a registry that is down.
func (c *consumer) decode(ctx context.Context, framed []byte) (decoded, error) {
	for outage := c.outage(); ; {
		json, schema, err := c.registry.AppendJSON(ctx, c.batch.json, framed)
		if c.status.registry != nil { // only this goroutine sets it
			c.status.update(func() { c.status.registry = nil })
		}
		if err == nil {
			start := len(c.batch.json)
			c.batch.json = json
			return decoded{json: slices.Clip(json[start:]), schema: schema}, nil
		} else if !errors.As(err, new(*registry.Error)) {
			return decoded{bad: err}, nil
		}
		err = fmt.Errorf("the registry %s: %w%s", c.options.Registry, err, tlsAdvice(err))
		if !passing(err) {
			return decoded{}, err
		}
		c.status.update(func() { c.status.registry = err })
		if err := c.commit(ctx); err != nil { // the messages before need not wait
			return decoded{}, err
		}
		if err := outage.Wait(ctx, err); err != nil {
			return decoded{}, err
		}
	}
}
