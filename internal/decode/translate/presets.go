package translate

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed presets/*.yaml
var presets embed.FS

// PresetNames lists the mappings that are shipped.
func PresetNames() (names []string) {
	files, _ := presets.ReadDir("presets") // it is embedded
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

func presetFile(name string) string { return strings.ToLower(strings.TrimSpace(name)) + ".yaml" }

// PresetText gives a shipped mapping as it is written.
func PresetText(name string) ([]byte, error) {
	text, err := presets.ReadFile("presets/" + presetFile(name))
	if err != nil {
		return nil, fmt.Errorf("there is no preset %q: give %s", name, strings.Join(PresetNames(), ", "))
	}
	return text, nil
}

// Preset reads a shipped mapping.
func Preset(name string) (*Mapping, error) {
	text, err := PresetText(name)
	if err != nil {
		return nil, err
	}
	return Parse(presetFile(name), text)
}
