"""Which view the explorer opens on."""

from enum import Enum, auto

from parsers.core.model.registry import home_tab, tab_named
from parsers.core.model.tabs import JobPart
from tui.explorer.state.navigation import Navigation
from tui.explorer.state.session import Session

_MOST_JOBS_ON_ONE_TAB = 3  # more are rather a folder to sort through than curves to compare


class OpeningPhase(Enum):
    CHOOSING = auto()  # each file that is read may still change the view
    CHOSEN = auto()  # the first complete reading has decided, and a kind that appears later changes nothing
    USER_MOVED = auto()  # the user has moved the cursor or gone somewhere, before or after that


class OpeningView:
    """Leads to the view that suits the inputs, until they are all read or the user moves."""

    def __init__(self, session: Session, navigation: Navigation) -> None:
        self.phase = OpeningPhase.CHOOSING
        self._session = session
        self._navigation = navigation

    def note_user_moved(self) -> None:
        self.phase = OpeningPhase.USER_MOVED

    def choose(self) -> None:
        """One kind opens on its own tab. Several kinds, or a folder of many launches, open on the home tab."""
        if self.phase is not OpeningPhase.CHOOSING:
            return
        kinds = self._session.workspace.main_kinds
        if len(kinds) == 1 and not self._found_many_launches(kinds[0]):
            self._open_kind(kinds[0])
        else:
            self._open_home(found_logs=bool(kinds))
        if kinds and not self._session.reading:
            self.phase = OpeningPhase.CHOSEN

    def _found_many_launches(self, kind: str) -> bool:
        if tab_named(kind).job_part is not JobPart.OUTPUT:
            return False
        data = self._session.workspace.data(kind)
        found_in_folders = {data.job_of(result.source.name) for result in data.results if not result.source.named}
        return len(found_in_folders) > _MOST_JOBS_ON_ONE_TAB

    def _open_kind(self, kind: str) -> None:
        self._navigation.to_tab(self._session.workspace.data(kind))
        if not self._session.reading:
            self._session.demand(kind)

    def _open_home(self, found_logs: bool) -> None:
        # The findings are a verdict, so they wait until every file is read.
        has_verdict = found_logs and not self._session.reading
        home = self._session.workspace.data(home_tab().kind)
        view = home.kind.first_view(home) if has_verdict else home_tab().files_view
        self._navigation.to_view(view, remember=False)
