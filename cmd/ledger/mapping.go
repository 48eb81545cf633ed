package main

import (
	"io"
	"os"
	"slices"

	"ledger/internal/decode"
	"ledger/internal/decode/jsonl"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"
)

// mappingFlags say what other systems' messages mean.
type mappingFlags struct {
	Mapping []string `group:"Reading" sep:"none" placeholder:"FILE" help:"Where your messages keep our fields, or rules that turn them into events; may be repeated."`
	Preset  []string `group:"Reading" placeholder:"NAME" help:"Read a processor's own webhooks: stripe, adyen or adyen-auto-capture; may be repeated."`
}

func (f mappingFlags) mapping() (decode.Mapping, error) {
	var mapping decode.Mapping
	var sources []*translate.Mapping
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.Preset))) {
		preset, err := translate.Preset(name)
		if err != nil {
			return mapping, usage("--preset: %w", err)
		}
		sources = append(sources, preset)
	}
	simple := ""
	for _, name := range slices.DeleteFunc(slices.Clone(f.Mapping), func(name string) bool { return name == "" }) {
		text, err := readMapping(name)
		switch {
		case err != nil:
		case translate.HasRules(text):
			var source *translate.Mapping
			source, err = translate.Parse(name, text)
			sources = append(sources, source)
		case simple != "":
			return mapping, usage("--mapping: %s and %s both have the simple form, which applies to every message: give one", simple, name)
		default:
			simple = name
			mapping, err = decode.ParseMapping(text)
		}
		if err != nil {
			return mapping, usage("--mapping: %w", err)
		}
	}
	for _, source := range sources {
		if mapping.HasSource(source.Source) {
			return mapping, usage("two mappings have the source %s: give one. "+
				"A file that extends a preset takes the place of that --preset", source.Source)
		}
		mapping.Sources = append(mapping.Sources, source)
	}
	return mapping, nil
}

func readMapping(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(jsonl.Text(file), ledger.MaxRulebookBytes+1))
	if len(text) > ledger.MaxRulebookBytes {
		return nil, usage("%s has more than %d bytes", name, ledger.MaxRulebookBytes)
	}
	return text, err
}

type mappingCommand struct {
	Show mappingShowCommand `cmd:"" help:"Print a preset, ready to edit."`
}

type mappingShowCommand struct {
	Preset string `arg:"" help:"stripe, adyen or adyen-auto-capture."`
}

func (c mappingShowCommand) Run() error {
	text, err := translate.PresetText(c.Preset)
	if err != nil {
		return usage("%w", err)
	}
	_, err = os.Stdout.Write(text)
	return err
}
