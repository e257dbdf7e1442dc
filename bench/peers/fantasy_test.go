package peers

import (
	"context"
	"encoding/json"

	"charm.land/fantasy"
)

type fantasyModel struct {
	fantasy.LanguageModel
	script
}

func (fantasyModel) Provider() string { return "script" }
func (fantasyModel) Model() string    { return "script" }

func (m fantasyModel) Generate(_ context.Context, call fantasy.Call) (*fantasy.Response, error) {
	id := m.next(len(call.Prompt)/2 - 1)
	if id == "" {
		part, _ := call.Prompt[len(call.Prompt)-1].Content[0].(fantasy.ToolResultPart)
		output, _ := part.Output.(fantasy.ToolResultOutputContentText)
		return &fantasy.Response{Content: fantasy.ResponseContent{fantasy.TextContent{Text: output.Text}}, FinishReason: fantasy.FinishReasonStop}, nil
	}
	return &fantasy.Response{
		Content:      fantasy.ResponseContent{fantasy.ToolCallContent{ToolCallID: id, ToolName: called, Input: m.args}},
		FinishReason: fantasy.FinishReasonToolCalls,
	}, nil
}

func buildFantasy(tools int, s script) (request, error) {
	var all []fantasy.AgentTool
	for i := range tools {
		all = append(all, fantasy.NewAgentTool(toolName(i), description, func(ctx context.Context, q query, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
			found, err := lookup(ctx, q)
			if err != nil {
				return fantasy.ToolResponse{}, err
			}
			text, err := json.Marshal(found)
			return fantasy.NewTextResponse(string(text)), err
		}))
	}
	agent := fantasy.NewAgent(fantasyModel{script: s}, fantasy.WithSystemPrompt(instructions), fantasy.WithTools(all...))
	return func(ctx context.Context) (string, error) {
		reply, err := agent.Generate(ctx, fantasy.AgentCall{Prompt: question})
		if err != nil {
			return "", err
		}
		return reply.Response.Content.Text(), nil
	}, nil
}
