package main

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

// completeArguments completes the argument that a command's Use line has next.
func (a *app) completeArguments(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	all := parameters(cmd)
	if len(all) == 0 || len(args) >= len(all) && !strings.HasSuffix(all[len(all)-1], "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch strings.Trim(all[min(len(args), len(all)-1)], "[].") {
	case "TABLE", "VIEW":
		return a.completeTables(cmd, args, typed)
	case "STREAM":
		return a.completeFrom(streamNames)(cmd, args, typed)
	case "CONSUMER":
		return a.completeFrom(consumerNames)(cmd, args, typed)
	case "TAG":
		return a.completeFrom(tagNames)(cmd, args, typed)
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTables(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var all []string
	_ = a.withLake(reading, func(lake *table.Lake) (err error) { // with no lake there is nothing to offer
		all, err = lake.Tables(cmd.Context())
		return err
	})
	return startingWith(typed, "", all)
}

// completeFrom completes the last of a list of names, from those of the table that the first argument names.
func (a *app) completeFrom(list func(context.Context, *table.Table) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var all []string
		if len(args) > 0 {
			_ = a.withTable(cmd.Context(), reading, args[0], func(t *table.Table) (err error) { // nor with no table
				all, err = list(cmd.Context(), t)
				return err
			})
		}
		return startingWith(typed, typed[:strings.LastIndex(typed, ",")+1], all)
	}
}

func startingWith(typed, before string, all []string) (matches []string, _ cobra.ShellCompDirective) {
	for _, name := range all {
		if strings.HasPrefix(before+name, typed) {
			matches = append(matches, before+name)
		}
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails only for a flag that does not exist
}

func columnNames(ctx context.Context, t *table.Table) ([]string, error) {
	s, err := t.Schema(ctx)
	if err != nil {
		return nil, err
	}
	return mapSlice(s.Fields(), func(f arrow.Field) string { return f.Name }), nil
}

func tagNames(ctx context.Context, t *table.Table) ([]string, error) {
	tags, err := t.Tags(ctx)
	return mapSlice(tags, func(tag table.Tag) string { return tag.Name }), err
}

func streamNames(ctx context.Context, t *table.Table) ([]string, error) {
	streams, err := t.Streams(ctx)
	return mapSlice(streams, func(s table.StreamStatus) string { return s.Name }), err
}

func consumerNames(ctx context.Context, t *table.Table) ([]string, error) {
	consumers, err := t.Consumers(ctx)
	return mapSlice(consumers, func(c table.Consumer) string { return c.Name }), err
}
