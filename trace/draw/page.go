package draw

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"sync"
)

var (
	//go:embed page.html graph.html
	templates embed.FS
	pages     = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(templates, "*.html")) })

	//go:embed page.css
	pageCSS string
	//go:embed paint.js
	paintJS string
	//go:embed page.js
	pageJS string
)

// sheet is one diagram as the page's script receives it.
type sheet struct {
	*scene
	Title    string    `json:"title"`
	Caption  string    `json:"caption"`
	Details  []detail  `json:"details"` // one for each event
	Findings []finding `json:"findings"`
	Image    string    `json:"image,omitempty"` // as SVG, for saving
}

type detail struct {
	Text   string      `json:"text"`
	Time   string      `json:"time,omitempty"`
	Source string      `json:"source,omitempty"`
	Fields [][2]string `json:"fields,omitempty"`
}

type finding struct {
	Text     string `json:"text"`
	Events   []int  `json:"events,omitempty"`
	Messages []int  `json:"messages,omitempty"`
}

// HTML writes the diagram as an interactive page that needs no other file.
func (d *Diagram) HTML(w io.Writer) error { return Page(w, d) }

// Page is like [Diagram.HTML] for several diagrams, among which the reader
// chooses. Together they may have [MaxPageEvents] events.
func Page(w io.Writer, diagrams ...*Diagram) error {
	if len(diagrams) == 0 {
		return errors.New("draw: a page needs a diagram")
	}
	events := 0
	for _, d := range diagrams {
		events += len(d.Execution.Events)
	}
	if events > MaxPageEvents {
		return fmt.Errorf("%w: %d events, and a page takes %d", ErrTooLarge, events, MaxPageEvents)
	}
	var sheets []sheet
	for _, d := range diagrams {
		sheets = append(sheets, d.sheet())
	}
	// The page's policy lets this script run and nothing else, whatever a log holds.
	script := paintJS + pageJS
	digest := sha256.Sum256([]byte(script))
	return pages().ExecuteTemplate(w, "page.html", struct {
		Title, Digest string
		Style         template.CSS
		Script        template.JS
		Sheets        []sheet
	}{diagrams[0].Title, base64.StdEncoding.EncodeToString(digest[:]), template.CSS(pictureCSS + pageCSS), template.JS(script), sheets}) //nolint:gosec // our own files
}

func (d *Diagram) sheet() sheet {
	events := d.Execution.Events
	s := sheet{scene: d.layOut(), Title: d.Title, Caption: d.Caption, Details: make([]detail, len(events)), Findings: []finding{}}
	for i, e := range events {
		s.Details[i] = detail{Text: e.Text, Time: timeLabel(e.Time)}
		if e.File != "" {
			s.Details[i].Source = fmt.Sprintf("%s:%d", e.File, e.Line)
		}
		for _, f := range e.Fields {
			s.Details[i].Fields = append(s.Details[i].Fields, [2]string{f.Name, f.Value})
		}
	}
	for _, f := range d.Findings {
		s.Findings = append(s.Findings, finding(f))
	}
	if d.checkStill() == nil {
		s.Image = string(d.svg(s.scene))
	}
	return s
}
