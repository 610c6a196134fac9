import { Configuration, RecommenderApi, ResponseError } from "./client";

declare const process: { argv: string[]; env: Record<string, string | undefined> };

const basePath = process.argv[2] ?? "http://127.0.0.1:8080";
const api = new RecommenderApi(new Configuration({ basePath, accessToken: process.env.KEY }));

async function main() {
  const items = [
    { itemId: "tent", title: "Camping tent", attributes: { price: 120 } },
    { itemId: "stove", title: "Camping stove", attributes: { price: 35 } },
    { itemId: "kayak", title: "Sea kayak", attributes: { price: 900 } },
  ];
  await api.putItems({ putItemsBody: { items } });
  const events = [{ userId: "example", itemId: "tent", action: "purchase", value: 120, timestamp: new Date() }];
  await api.writeEvents({ writeEventsBody: { events } });

  const filters = [{ attribute: "price", max: 50 }];
  const context = { country: "SE" };
  const byPost = await api.recommendPost({ recommendBody: { userId: "example", filters, context, includeItems: true } });
  console.log(byPost.items?.map(({ item }) => `${item?.title}: ${item?.attributes?.price}`).join());

  // In a GET, objects travel as JSON text.
  const byGet = await api.recommend({
    userId: "example",
    filters: JSON.stringify(filters),
    context: JSON.stringify(context),
    excludeItemIds: ["kayak", "tent"],
  });
  console.log(byGet.items?.map(({ itemId }) => itemId?.toUpperCase()).join());

  await api.getItem({ itemId: "no/such item" }).catch(async (failure: ResponseError) => {
    console.log((await failure.response.json()).error.code);
  });
}

main();
