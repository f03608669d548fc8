import { execFileSync } from 'node:child_process';
import { defineAgent } from 'a2a-cdk/runtime';
import { scriptedModel } from 'a2a-cdk/testing';
import { imageDimensionsFromData } from 'image-dimensions';
import { expect, it } from 'vitest';
import analyst from '../../examples/analyst.ts';
import { describeLinux, putFirstOnPath, python } from '../support/linux-programs.ts';
import { scratchFolder } from '../support/scratch.ts';

const MAKE_WORKBOOK = `
import io, sys, openpyxl
book, file = openpyxl.Workbook(), io.BytesIO()
for row in [("Region", "Amount"), ("Nord", 40.5), ("Süd", 25), ("Nord", 10)]: book.active.append(row)
book.save(file)
sys.stdout.buffer.write(file.getvalue())`;

describeLinux('the analyst example', () => {
  it('turns an attached workbook into a total and a chart', async () => {
    putFirstOnPath();
    const load = 'import pandas as pd\nsales = pd.read_excel("attachments/Q3_sales.xlsx")';
    const plot =
      'sales.groupby("Region").Amount.sum().plot.bar().figure.savefig("chart.png")\nprint(sales.Amount.sum())';
    const model = scriptedModel([
      { tool: 'python_repl', input: { code: load } },
      { tool: 'python_repl', input: { code: plot, show: ['chart.png'], publish: ['chart.png'] } },
      ({ lastText }) => `The total is ${/^[\d.]+$/m.exec(lastText)?.[0]}.`,
    ]);
    const agent = defineAgent({ ...analyst.options, model, workspaceDir: scratchFolder() });

    const { text, artifacts } = await agent.invoke([
      { text: 'Total the sales, and chart them by region.' },
      { raw: execFileSync(python!, ['-c', MAKE_WORKBOOK]), filename: 'Q3 sales.xlsx' },
    ]);

    expect(text).toBe('The total is 75.5.');
    const [chart] = artifacts.find(({ name }) => name === 'chart.png')!.parts;
    expect(imageDimensionsFromData(chart.raw!)).toEqual({ width: 640, height: 480, type: 'png' });
    const [seen] = model.requests.at(-1)!.messages.at(-1)!.content as any[];
    expect(Buffer.compare(seen.content.find(({ type }) => type === 'image').bytes, chart.raw!)).toBe(0);
  });
});
