package peers

import (
	"context"

	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

type einoModel struct {
	model.ToolCallingChatModel
	script
}

func (m einoModel) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return m, nil }

func (m einoModel) Generate(_ context.Context, messages []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	id := m.next(len(messages)/2 - 1)
	if id == "" {
		return schema.AssistantMessage(messages[len(messages)-1].Content, nil), nil
	}
	return schema.AssistantMessage("", []schema.ToolCall{{ID: id, Function: schema.FunctionCall{Name: called, Arguments: m.args}}}), nil
}

func buildEino(tools int, s script) (request, error) {
	config := &react.AgentConfig{ToolCallingModel: einoModel{script: s}, MaxStep: 20}
	for i := range tools {
		tool, err := utils.InferTool(toolName(i), description, lookup)
		if err != nil {
			return nil, err
		}
		config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, tool)
	}
	agent, err := react.NewAgent(context.Background(), config)
	return func(ctx context.Context) (string, error) {
		reply, err := agent.Generate(ctx, []*schema.Message{schema.SystemMessage(instructions), schema.UserMessage(question)})
		if err != nil {
			return "", err
		}
		return reply.Content, nil
	}, err
}
