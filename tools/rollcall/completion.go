package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// addCompletions tells the shell what a command's arguments and flags take. It uses no network.
func addCompletions(command *cobra.Command) {
	specs, releases, subjects := completeFrom(specIDs), completeFrom(releaseNames), completeSubjects
	command.ValidArgsFunction = map[string]cobra.CompletionFunc{
		"list": specs, "bench": completeFrom(scenarioNames), "fetch": releases, "compare": subjects, "bisect": subjects, "upgrade": subjects,
	}[command.Name()]
	for name, complete := range map[string]cobra.CompletionFunc{
		"focus": specs, "skip": specs, "controller": subjects, "kubernetes": releases,
		"bench": completeFrom(func() []string { return append(scenarioNames(), "all") }),
	} {
		if command.Flag(name) != nil {
			cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
		}
	}
}

func completeFrom(names func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return startingWith(typed, names()), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeSubjects leaves it to the shell to offer files if no name fits, since a subject may be one.
func completeSubjects(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return startingWith(typed, append(releaseNames(), "kruise", "reference")), cobra.ShellCompDirectiveDefault
}

func startingWith(typed string, names []string) []string {
	return lists.Filter(names, func(name string) bool { return strings.HasPrefix(name, typed) })
}

func specIDs() []string {
	specs, _ := suites.Options{Slow: true}.List() // Only a selection can be wrong.
	return lists.Map(specs, func(spec suites.Info) string { return spec.ID })
}

func scenarioNames() (names []string) {
	for _, s := range bench.List() {
		names = append(append(names, s.Name), lists.Map(s.Variants, func(variant string) string { return s.Name + "/" + variant })...)
	}
	return names
}

// releaseNames returns the releases that are in the cache, or have published results.
func releaseNames() []string {
	return lists.SortedUnion(results.PublishedReleases(), lists.Map(kubebin.UserCache().Releases(), func(r kubebin.Release) string {
		return strings.TrimPrefix(r.String(), "v")
	}))
}
