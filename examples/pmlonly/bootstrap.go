package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// The bootstrap is three JSON values over pipes: the parent tells each child
// its job, the child answers with its card, and the parent hands out all cards.

// childArgument marks the processes that launch starts.
const childArgument = "--child"

// answerDescriptor is where a child finds the first of exec.Cmd.ExtraFiles.
const answerDescriptor = 3

type job struct {
	Rank, Size int
	Secret     []byte
}

type child struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *os.File
}

// launch runs size copies of this program to their end.
func launch(ctx context.Context, size int) (err error) {
	secret := []byte(rand.Text())
	var children []child
	defer func() {
		for _, c := range children {
			c.orders.Close() // this ends a child that is still waiting for cards
			c.answers.Close()
		}
		for _, c := range children {
			err = errors.Join(err, c.cmd.Wait())
		}
	}()

	cards := make([][]byte, size)
	for rank := range size {
		c, err := start(ctx)
		if err != nil {
			return err
		}
		children = append(children, c)
		if err := json.NewEncoder(c.orders).Encode(job{rank, size, secret}); err != nil {
			return err
		}
		if err := json.NewDecoder(c.answers).Decode(&cards[rank]); err != nil {
			return fmt.Errorf("rank %d gave no card: %w", rank, err)
		}
	}
	for _, c := range children {
		if err := json.NewEncoder(c.orders).Encode(cards); err != nil {
			return err
		}
	}
	return nil
}

func start(ctx context.Context) (child, error) {
	program, err := os.Executable()
	if err != nil {
		return child{}, err
	}
	answers, theirs, err := os.Pipe()
	if err != nil {
		return child{}, err
	}
	defer theirs.Close()
	c := child{cmd: exec.CommandContext(ctx, program, childArgument), answers: answers}
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{theirs}
	if c.orders, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		answers.Close()
	}
	return c, err
}

// join is a child's side of the bootstrap.
func join(ctx context.Context) error {
	orders := json.NewDecoder(os.Stdin)
	var j job
	if err := orders.Decode(&j); err != nil {
		return err
	}
	return rank(ctx, j, func(card []byte) (cards [][]byte, err error) {
		if err := json.NewEncoder(os.NewFile(answerDescriptor, "answers")).Encode(card); err != nil {
			return nil, err
		}
		err = orders.Decode(&cards)
		return cards, err
	})
}
