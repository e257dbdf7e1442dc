//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// docs/evidence.md states this number, and why the other scenarios do not apply.
const scenariosThatApply = 13

var notForThisServer = regexp.MustCompile(`^(resources-|prompts-|completion-|logging-|elicitation-|server-sse-polling$|tools-call-(with-logging|sampling|elicitation)$)`)

// scenarioTools returns a server with the tools that the scenarios call.
func scenarioTools() (*mcp.Server, []string) {
	text := &mcp.TextContent{Text: "Some text."}
	image := &mcp.ImageContent{Data: []byte("png"), MIMEType: "image/png"}
	resource := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://embedded", MIMEType: "text/plain", Text: "A resource."}}
	contents := map[string][]mcp.Content{
		"test_simple_text":            {text},
		"test_image_content":          {image},
		"test_audio_content":          {&mcp.AudioContent{Data: []byte("wav"), MIMEType: "audio/wav"}},
		"test_embedded_resource":      {resource},
		"test_multiple_content_types": {text, image, resource},
		"test_error_handling":         {text},
		"test_tool_with_progress":     {text},
		"json_schema_2020_12_tool":    {text},
	}
	schema := json.RawMessage(`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,
		"$defs":{"address":{"type":"object","properties":{"city":{"type":"string"}}}},"properties":{"address":{"$ref":"#/$defs/address"}}}`)
	server := mcp.NewServer(&mcp.Implementation{Name: "scenarios", Version: "1"}, nil)
	for name, content := range contents {
		server.AddTool(&mcp.Tool{Name: name, Description: name, InputSchema: schema}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for step := 0.0; step <= 100 && r.Params.GetProgressToken() != nil; step += 50 {
				update := &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: step, Total: 100}
				if err := r.Session.NotifyProgress(ctx, update); err != nil {
					return nil, err
				}
			}
			return &mcp.CallToolResult{Content: content, IsError: name == "test_error_handling"}, nil
		})
	}
	return server, slices.Sorted(maps.Keys(contents))
}

func TestServerConformance(t *testing.T) {
	server, tools := scenarioTools()
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	policy := fmt.Sprintf("version: 1\nservers: {up: {url: %q}}\nagents: {suite: {tools: [%s]}}\ntools:\n", upstream.URL, strings.Join(tools, ", "))
	for _, tool := range tools {
		policy += fmt.Sprintf("  %s: {from: up/%[1]s, effect: read}\n", tool)
	}
	s := newSite(t, policy)
	token := s.remit("token", "create", "--user", "clerk-1", "--agent", "suite")
	gateway, err := url.Parse(s.serve())
	if err != nil {
		t.Fatal(err)
	}
	// The suite sends no token, so this adds one. Host and Origin pass unchanged.
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(gateway)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
	t.Cleanup(front.Close)

	// The exit status tells nothing, since scenarios that do not apply fail too.
	out, _ := s.command("conformance", "server", "--url", front.URL+"/mcp/suite", "--suite", "all").CombinedOutput()
	var passed []string
	for _, match := range regexp.MustCompile(`(?m)^\S+ (\S+): (\d+) passed, (\d+) failed`).FindAllStringSubmatch(string(out), -1) {
		switch scenario := match[1]; {
		case notForThisServer.MatchString(scenario):
		case match[2] == "0" || match[3] != "0":
			t.Error(match[0])
		default:
			passed = append(passed, scenario)
		}
	}
	if len(passed) != scenariosThatApply {
		t.Errorf("%d scenarios passed, want %d:\n%s", len(passed), scenariosThatApply, out)
	}
}
