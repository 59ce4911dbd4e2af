import createClient from "openapi-fetch";
import type { paths as Churn } from "./churn.js";
import type { paths as Service } from "./service.js";

export async function trainAndPredict(baseUrl: string, dataset: string): Promise<number[][] | null | undefined> {
  const api = createClient<Service>({ baseUrl });
  await api.POST("/train", { params: { query: { wait: 60 } }, body: { dataset, target: "left", model: "churn" } });
  const { data, error } = await api.POST("/predict", { body: { model: "churn", rows: [{ age: 30, plan: null }] } });
  if (error) throw new Error(`${error.code}: ${error.detail}`);
  return typeof data === "string" ? undefined : data.probabilities;
}

export async function predictChurn(baseUrl: string): Promise<string[] | undefined> {
  const api = createClient<Churn>({ baseUrl });
  const row = { age: 30, income: null, plan: "gold", zone: "01", member: true, joined: "2021-03-04", note: "" };
  // @ts-expect-error An age is a number.
  await api.POST("/predict", { body: { model: "churn", rows: [{ ...row, age: "thirty" }] } });
  const { data } = await api.POST("/predict", { body: { model: "churn", rows: [row] } });
  return data?.predictions;
}
