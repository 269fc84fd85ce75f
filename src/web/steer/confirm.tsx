import { useAction } from "../ui/action.js";
import { closeDialog, Dialog, dialog } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { Problem } from "../ui/states.js";

interface Props {
  title: string;
  warning: string;
  verb: string;
  work: () => Promise<unknown>;
}

export function confirm(props: Props): void {
  dialog.set(<Confirm {...props} />);
}

function Confirm({ title, warning, verb, work }: Props) {
  const deed = useAction();
  return (
    <Dialog title={title}>
      <Form onSubmit={() => deed.run(() => work().then(closeDialog))}>
        <p class="message">{warning}</p>
        <Problem text={deed.problem} />
        <div class="buttons end">
          <button type="button" class="button" onClick={closeDialog}>
            Keep it
          </button>
          <button type="submit" class="button danger" aria-busy={deed.busy}>
            {verb}
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
