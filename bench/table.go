//go:build unix

package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
)

// table holds rows of Markdown.
type table []string

// add also reports the row at once, since a whole run takes minutes.
func (t *table) add(cells ...string) {
	row := "| " + strings.Join(cells, " | ") + " |"
	log.Print(row)
	*t = append(*t, row)
}

func (t table) print(head string) {
	if len(t) > 0 {
		fmt.Printf("\n%s\n%s\n", head, strings.Join(t, "\n"))
	}
}

func (b *bench) atLeast(what, format string, goal float64, measured ...float64) {
	if len(measured) > 0 {
		b.goal(what, "at least ", format, goal, measured, slices.Min(measured) >= goal)
	}
}

func (b *bench) atMost(what, format string, goal float64, measured ...float64) {
	if len(measured) > 0 {
		b.goal(what, "at most ", format, goal, measured, slices.Max(measured) <= goal)
	}
}

func (b *bench) goal(what, bound, format string, goal float64, measured []float64, met bool) {
	figures := make([]string, len(measured))
	for i, figure := range measured {
		figures[i] = fmt.Sprintf(format, figure)
	}
	b.goals.add(what, bound+fmt.Sprintf(format, goal), strings.Join(figures, ", "), map[bool]string{true: "yes", false: "no"}[met])
}
