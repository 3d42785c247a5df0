package main

import (
	"bufio"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
)

func addClientFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().Bool("json", false, "print JSON: one object, or one a line for a list")
	cmd.PersistentFlags().String("store", "", "the store `directory` of the local sidecar to use, if several are running")
}

func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json")
	return asJSON
}

func connect(cmd *cobra.Command) (*client.Client, error) {
	store, _ := cmd.Flags().GetString("store")
	return client.Connect(client.Options{
		Addr: os.Getenv("OUTRIGGER_ADDR"), Token: os.Getenv("OUTRIGGER_TOKEN"), CAFile: os.Getenv("OUTRIGGER_CA_FILE"), Store: store,
	})
}

// ask makes a call that answers with one object.
func ask[T any](cmd *cobra.Command, request client.Request) (answer T, err error) {
	c, err := connect(cmd)
	if err != nil {
		return answer, err
	}
	return c.One[T](cmd.Context(), request)
}

// show makes such a call, and prints the answer as JSON or for people.
func show[T any](cmd *cobra.Command, request client.Request, forPeople func(io.Writer, T)) error {
	answer, err := ask[T](cmd, request)
	if err != nil {
		return err
	}
	return printAnswer(cmd, answer, forPeople)
}

// askEach makes a call that answers with a list, and yields it as it arrives.
func askEach[T any](cmd *cobra.Command, request client.Request) iter.Seq2[T, error] {
	c, err := connect(cmd)
	if err != nil {
		return func(yield func(T, error) bool) { yield(*new(T), err) }
	}
	return c.Many[T](cmd.Context(), request)
}

// askAll holds all of such a list.
func askAll[T any](cmd *cobra.Command, request client.Request) (items []T, _ error) {
	for item, err := range askEach[T](cmd, request) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// printLines is --json for a list.
func printLines(cmd *cobra.Command, request client.Request) error {
	return copyLines(cmd, request, cmd.OutOrStdout(), func([]byte) {})
}

// copyLines passes a list on as it arrives, and then shows each item to copied.
func copyLines(cmd *cobra.Command, request client.Request, to io.Writer, copied func(line []byte)) error {
	c, err := connect(cmd)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, 64<<10)
	for line, err := range c.Lines(cmd.Context(), request) {
		if err == nil {
			_, _ = w.Write(line)
			err = w.WriteByte('\n')
		}
		if err != nil {
			_ = w.Flush()
			return err
		}
		copied(line)
	}
	return w.Flush()
}
